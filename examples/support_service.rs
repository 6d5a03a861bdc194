//! A support service inside an axum application: triage, two specialists, attached invoices, and
//! refunds that a reviewer may edit. It survives a restart at any point.
//!
//! ```sh
//! OPENAI_API_KEY=... cargo run -p adk-tests --example support_service https://api.openai.com/v1 MODEL
//! curl 'localhost:8080/chat/ada?text=I+was+charged+twice' --data-binary @invoice.pdf
//! curl localhost:8080/review/ada/CALL --json '{"order": "A-17", "dollars": 120}'
//! ```
//!
//! It has no login, so it listens on loopback only.

use adk_core::{File, FnTool, Outcome, ToolContext, ToolError};
use adk_model::Preset;
use adk_runner::{Agent, Input, Resume};
use adk_session::SqliteStore;
use anyhow::{Context, Result};
use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::post,
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize, schemars::JsonSchema)]
struct Refund {
    order: String,
    dollars: u32,
}

/// Stands for the client of a payment provider.
struct Payments;

impl Payments {
    async fn refund(&self, customer: &str, Refund { order, dollars }: Refund) -> String {
        println!("refunded {dollars} dollars of {order} to {customer}");
        format!("{dollars} dollars are on their way.")
    }
}

async fn refund(refund: Refund, call: ToolContext) -> Result<String, ToolError> {
    Ok(call.dependency::<Payments>()?.refund(&call.session().user, refund).await)
}

async fn team(url: &str, model: &str) -> Result<Agent> {
    let model = Preset::OpenAi.route(model).base_url(url).key_from_environment().build()?;
    let agent =
        |name: &str, skill: &str| Agent::builder(model.clone()).name(name).description(skill);

    let billing = agent("billing", "Invoices and refunds.")
        .instruction_template(
            "You handle the bills of {customer}. Refund only what an invoice shows.",
        )
        .tool(FnTool::new("refund", "Refunds an order.", refund).needs_approval())
        .handoff_by_name("triage");
    let technical = agent("technical", "Faults of the product.")
        .instruction("Help the customer to get the product working.")
        .handoff_by_name("billing")
        .stays_in_charge(false);
    let triage = agent("triage", "Everything else.")
        .instruction("Find out what the customer needs, and hand over to whoever can help.")
        .handoff(billing.build()?)
        .handoff(technical.build()?)
        .keep_waiting(true)
        .dependency(Payments)
        .store(SqliteStore::open("support.sqlite3").await?);
    Ok(triage.build()?)
}

type Answer = Result<Json<Outcome>, (StatusCode, String)>;

fn refused(error: impl ToString) -> (StatusCode, String) {
    (StatusCode::UNPROCESSABLE_ENTITY, error.to_string())
}

#[derive(Deserialize)]
struct Message {
    text: String,
}

async fn chat(
    State(team): State<Agent>,
    Path(customer): Path<String>,
    Query(message): Query<Message>,
    invoice: Bytes,
) -> Answer {
    let mut input = Input::new(message.text).state("customer", &*customer);
    if !invoice.is_empty() {
        input = input.file(File::new("invoice.pdf", invoice).map_err(refused)?);
    }
    team.session("support").user(customer).run(input).await.map(Json).map_err(refused)
}

async fn review(
    State(team): State<Agent>,
    Path((customer, call)): Path<(String, String)>,
    Json(refund): Json<Value>,
) -> Answer {
    let decision = Resume::new().approve_with(call, refund).by("reviewer");
    team.session("support").user(customer).resume(decision).await.map(Json).map_err(refused)
}

#[tokio::main]
async fn main() -> Result<()> {
    let argument = |number| std::env::args().nth(number).context("give URL MODEL [ADDRESS]");
    let app = Router::new()
        .route("/chat/{customer}", post(chat))
        .route("/review/{customer}/{call}", post(review))
        .with_state(team(&argument(1)?, &argument(2)?).await?);
    let listener =
        tokio::net::TcpListener::bind(argument(3).unwrap_or("127.0.0.1:8080".into())).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
