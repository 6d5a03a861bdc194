//! `adk doctor`: tries each part of the setup, and says how to fix what fails.

use std::sync::Arc;

use adk_core::{Message, ModelRequest, SessionKey, Tool, ToolContext};
use adk_internal::random_id;
use serde_json::json;

use crate::{
    config::Flags,
    failure::{Exit, Failure},
    show::{style::Tone, terminal},
    wiring::{Choice, Models, Setup},
};

pub(crate) async fn examine(flags: &Flags) -> Exit {
    let mut report = Report { json: flags.json, exit: Exit::Completed };
    let setup = match Setup::load(flags) {
        Ok(setup) => setup,
        Err(failure) => {
            report.add("configuration", Err(failure));
            return report.exit;
        }
    };
    let file = setup.file.as_ref().map(|file| file.display().to_string());
    report.add("configuration", Ok(file.unwrap_or("no file; `adk init` writes one".into())));
    report.add("model", model(&setup, setup.main_choice()).await);
    for name in setup.config.models.keys() {
        if setup.config.agent.model.as_ref() != Some(name) {
            report.add(&format!("models.{name}"), model(&setup, setup.choice("", name)).await);
        }
    }
    report.add("store", store(&setup).await);
    let mut tools = Vec::new();
    for (name, config) in &setup.config.mcp {
        let listing = async {
            let listed = setup.mcp(name, config)?.list().await?;
            let names: Vec<_> = listed.iter().map(|tool| tool.spec().name.clone()).collect();
            tools.extend(listed);
            Ok(names.join(", "))
        };
        report.add(&format!("mcp.{name}"), listing.await);
    }
    for (name, config) in &setup.config.openapi {
        let listed = setup.openapi(name, config).await.map(|api| api.list());
        tools.extend(listed.iter().flatten().cloned());
        report.add(&format!("openapi.{name}"), listed.map(|listed| operations(&listed)));
    }
    if !setup.config.skills.paths.is_empty() {
        report.add("skills", skills(&setup, &mut tools));
    }
    report.add("code", code(&setup, &tools).await);
    if report.exit == Exit::Completed {
        report.add("agent", setup.agent(None).await.map(|agent| agent.name().into()));
    }
    report.exit
}

struct Report {
    json: bool,
    exit: Exit,
}

impl Report {
    fn add(&mut self, part: &str, finding: Result<String, Failure>) {
        let (ok, detail) = match finding {
            Ok(detail) => (true, detail),
            Err(failure) => {
                if self.exit != Exit::Usage {
                    self.exit = failure.exit;
                }
                (false, failure.message)
            }
        };
        if self.json {
            return terminal::json(&json!({"check": part, "ok": ok, "detail": detail}));
        }
        let (tone, verdict) = if ok { (Tone::Plain, "ok  ") } else { (Tone::Error, "FAIL") };
        terminal::line(tone, &format!("{verdict} {part}: {}", terminal::one_line(&detail)));
    }
}

async fn model(setup: &Setup, choice: Result<Choice, Failure>) -> Result<String, Failure> {
    let choice = choice?;
    let mut request = ModelRequest::new([Message::user("Say OK.")]);
    request.settings = choice.settings()?;
    #[cfg(feature = "embedded")]
    if choice.client == crate::config::Client::Embedded && !setup.embedded(&choice)?.is_downloaded()
    {
        return Ok("embedded, and not downloaded yet; the first run does that".into());
    }
    let model = Models::new(setup).alone(&choice)?;
    let admission = model.admission().await?;
    request.settings.max_output_tokens = Some(16);
    request.settings.reasoning_effort = None;
    if admission.counting == adk_core::model::Counting::Acknowledged {
        request.input_token_limit = admission.limit;
    }
    model.respond(request).await?;
    let limit = admission
        .limit
        .map_or("no known input limit".into(), |limit| format!("up to {limit} input tokens"));
    Ok(format!("{:?} replied; admission is {}, with {limit}", model.name(), admission.counting))
}

async fn store(setup: &Setup) -> Result<String, Failure> {
    let store = setup.store().await?;
    let key = SessionKey::new("adk-doctor", "local", random_id());
    let written = async {
        drop(store.sessions.open(&key).await?);
        store.sessions.delete(&key).await
    };
    let finding = written.await.map(|()| format!("{} can be written", store.place));
    store.close().await;
    Ok(finding?)
}

fn operations(tools: &[Arc<dyn Tool>]) -> String {
    match tools.iter().any(|tool| tool.spec().deferred) {
        true => format!("{} operations, which the model finds with search_tools", tools.len()),
        false => tools.iter().map(|tool| &*tool.spec().name).collect::<Vec<_>>().join(", "),
    }
}

fn skills(setup: &Setup, tools: &mut Vec<Arc<dyn Tool>>) -> Result<String, Failure> {
    let (skills, _) = setup.skills()?;
    tools.extend(skills.list());
    match skills.problems() {
        [] => Ok(skills.names().collect::<Vec<_>>().join(", ")),
        problems => Err(Failure::usage(problems.join("; "))),
    }
}

async fn code(setup: &Setup, others: &[Arc<dyn Tool>]) -> Result<String, Failure> {
    let Some(code) = setup.code(others, Vec::new())? else { return Ok("turned off".into()) };
    let languages = setup.config.code.languages.clone().unwrap_or_else(|| vec!["python".into()]);
    for language in &languages {
        let snippet = match &**language {
            "python" => "print(6 * 7)",
            "javascript" => "console.log(6 * 7)",
            "shell" => "echo $((6 * 7))",
            _ => continue,
        };
        let mut arguments = json!({"code": snippet});
        if languages.len() > 1 {
            arguments["language"] = language.as_str().into();
        }
        let output = code.tool().call(arguments, ToolContext::detached()).await;
        let output = output.map_err(Failure::failed)?.content;
        if output["stdout"] != "42\n" {
            return Err(Failure::failed(format!("{language} did not print 42, but gave {output}")));
        }
    }
    let executor = format!("{:?}", setup.config.code.executor).to_lowercase();
    Ok(format!("runs {} ({executor})", languages.join(", ")))
}
