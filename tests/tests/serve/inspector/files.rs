//! Attaching files, seeing pictures, and downloading the rest.

use std::fs;

use adk_core::{FnTool, ScriptedModel, ToolContext};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::browser::Browser;
use crate::{
    files::{PNG, drawing},
    fixture::{Served, server, until},
};

const SVG: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"><script>top.document.title = "ran"</script></svg>"#;

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn files_are_attached_pictures_are_shown_in_place_and_the_rest_is_downloaded() {
    let total = FnTool::new("total", "Totals.", |(), context: ToolContext| async move {
        let sales = context.files().read("<b> #1.csv").await?.unwrap_or_default();
        context.files().write("totals.csv", sales.to_ascii_uppercase()).await?;
        context.files().write("bars.svg", SVG).await?;
        Ok("done")
    });
    let model = ScriptedModel::new()
        .call("draw", json!({}))
        .call("total", json!({}))
        .say("See [the totals](sandbox:/work/totals.csv). ![chart](out/chart.png)");
    let served = Served::start(server(drawing(&model).tool(total)).max_upload_bytes(1000)).await;
    let browser = Browser::open(served.client.address(), "").await;
    let folder = browser.profile.path().join("files");
    fs::create_dir(&folder).unwrap();
    let png = STANDARD.decode(PNG).unwrap();
    for (name, bytes) in [("<b> #1.csv", &b"a,b"[..]), ("10:30.png", &png), ("big.bin", &[0; 2000])]
    {
        fs::write(folder.join(name), bytes).unwrap();
        browser.write("#files", folder.join(name).to_str().unwrap()).await;
    }

    browser.say("Total it.").await;
    browser.sees(".composer .problem", "more than the server takes").await;
    browser.click("[aria-label='Remove big.bin']").await;
    browser.lacks(".problem").await;
    browser.click("#send").await;

    browser.sees(".said .file", "<b> #1.csv 3 bytes").await;
    let pictures =
        "[...document.querySelectorAll('main img')].map(it => [it.alt, it.naturalWidth])";
    let shown =
        json!([["10-30.png", 1], ["out/chart.png", 1], ["bars.svg", 40], ["out/chart.png", 1]]);
    browser.finds(pictures, shown).await;
    let downloads = json!({"behavior": "allow", "downloadPath": folder});
    browser.devtools("Browser.setDownloadBehavior", downloads).await;
    browser.click(".reply .link").await;
    until(async || fs::read(folder.join("totals.csv")).is_ok_and(|bytes| bytes == b"A,B")).await;
    browser.click("#details").await;
    browser.finds("document.querySelectorAll('dialog .file').length", 5).await;
    browser.sees("title", "Total it.").await;
    browser.had_no_errors().await;
}
