//! Files outside a run: their names, their types and a call's changes.

use adk_core::{
    Event, EventKind, File, StoreError,
    file::{CHUNK_BYTES, Files, MAX_FILES, safe_name},
};

#[test]
fn the_type_of_a_picture_or_a_pdf_goes_by_its_bytes() {
    let cases: [(&str, &[u8], &str); 8] = [
        ("IMG_1", b"\0\0\0\x18ftypheic", "image/heic"),
        ("broken.heic", b"<html>", "application/octet-stream"),
        ("photo.png", b"\xff\xd8\xff\xe0", "image/jpeg"),
        ("scan", b"%PDF-1.7", "application/pdf"),
        ("broken.png", b"<html>", "application/octet-stream"),
        ("SALES.CSV", b"BMI,age", "text/csv"),
        ("call.mp3", b"ID3", "audio/mpeg"),
        ("empty", b"", "application/octet-stream"),
    ];
    for (name, content, expected) in cases {
        let file = File::new(name, content).unwrap();
        assert_eq!(file.media_type(), expected);
        for ignored in ["image/gif", "text/html\r\nx: y", "", "application/octet-stream"] {
            assert_eq!(file.clone().with_media_type(ignored).media_type(), expected);
        }
    }
    let declared = File::new("data", "a").unwrap().with_media_type("Text/CSV; charset=utf-8");
    assert_eq!(declared.media_type(), "text/csv");
}

#[test]
fn any_path_gives_a_safe_name() {
    let long = format!("{}.csv", "é".repeat(300));
    for (path, media_type, expected) in [
        ("../../etc/passwd", "", "passwd"),
        ("C:\\Users\\a\\10:30.csv", "", "10_30.csv"),
        ("demo://resource/7/", "text/plain", "7.txt"),
        ("..", "image/jpeg", "file.jpg"),
        ("", "audio/wav", "file.wav"),
        (&long, "", &long[long.len() - 254..]),
    ] {
        assert_eq!(safe_name(path, media_type), expected);
        assert!(File::new(expected, "").is_ok());
    }
}

#[test]
fn a_stored_name_that_leads_out_of_a_folder_makes_its_event_unreadable() {
    let file = serde_json::to_string(&File::new("a.txt", "secret").unwrap()).unwrap();
    assert!(!file.contains("secret"));
    let text = format!(r#"{{"seq":1,"time_ms":0,"type":"files","saved":[{file}]}}"#);
    assert_eq!(Event::from_json(&text).unwrap().blobs().len(), 1);
    let edited = Event::from_json(&text.replace("a.txt", "../a.txt")).unwrap();
    assert!(matches!(edited.kind, EventKind::Unreadable(_)));
}

#[tokio::test]
async fn changes_are_kept_or_undone_and_old_content_stays_readable() -> Result<(), StoreError> {
    let files = Files::in_memory();
    let large = vec![7; 2 * CHUNK_BYTES + 1];
    let first = files.write("a", large.clone()).await?;
    files.write("empty", "").await?;
    files.keep();
    files.write("a", "two").await?;
    assert!(files.remove("empty").await? && !files.remove("empty").await?);
    assert_eq!(files.list().await?.len(), 1);
    assert_eq!(files.read("a").await?.unwrap(), "two");
    assert!(files.read_blob(first.blob()).await? == large);
    files.discard();
    assert_eq!(files.get("a").await?.unwrap().version, Some(0));
    assert_eq!(files.read("empty").await?.unwrap(), "");
    assert!(Files::in_memory().add(first).await.unwrap_err().to_string().contains("missing"));
    Ok(())
}

#[tokio::test]
async fn the_files_always_fit_in_one_folder() -> Result<(), StoreError> {
    let files = Files::in_memory();
    files.write("out/a", "").await?;
    for clash in ["out", "out/a/b"] {
        assert!(files.write(clash, "").await.unwrap_err().to_string().contains("folder"));
    }
    for number in 1..MAX_FILES {
        files.write(&format!("out{number}"), "").await?;
    }
    assert!(files.write("more", "").await.unwrap_err().to_string().contains("at most 10000"));
    files.remove("out/a").await?;
    files.write("out", "").await.map(drop)
}
