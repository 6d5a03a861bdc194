//! A response costs what its provider says, or else what the prices say.

use adk_core::{
    Model,
    model::{Cost, Usage},
};
use adk_model::Prices;
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::{Value, json};

use crate::{builder, finish, hello};

async fn usage(report: Value, prices: Option<Prices>) -> Usage {
    let server = Server::start([Reply::events([finish("stop"), json!({"usage": report})])]);
    let mut builder = builder(Kind::Local, &server);
    if let Some(prices) = prices {
        builder = builder.prices(prices);
    }
    builder.build().unwrap().respond(hello()).await.unwrap().usage.unwrap()
}

#[tokio::test]
async fn each_kind_of_token_has_its_price() {
    let report = json!({
        "prompt_tokens": 1000, "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 300},
        "completion_tokens_details": {"reasoning_tokens": 40},
    });
    let unpriced = usage(report.clone(), None).await;
    assert_eq!(
        (unpriced.cache_write_tokens, unpriced.reasoning_tokens, unpriced.cost),
        (300, 40, None)
    );
    let plain = Prices::new(4.0, 20.0);
    for (prices, dollars) in [(plain, 0.005), (plain.cached(0.5).cache_write(5.0), 0.0032)] {
        assert_eq!(
            usage(report.clone(), Some(prices)).await.cost,
            Some(Cost::from_dollars(dollars))
        );
    }
}

#[tokio::test]
async fn the_providers_own_cost_comes_first() {
    let upstream = json!({"upstream_inference_cost": 0.2});
    let reports = [
        json!({"cost": 0.25, "cost_details": upstream, "is_byok": false}),
        json!({"cost": 0.05, "cost_details": upstream, "is_byok": true}),
        json!({"cost": {"total_cost": 0.25}}),
        json!({"cost_in_usd_ticks": 2_500_000_000u64}),
    ];
    for report in reports {
        let cost = usage(report, Some(Prices::new(1.0, 1.0))).await.cost;
        assert_eq!(cost, Some(Cost::from_dollars(0.25)));
    }
}

#[test]
fn a_cost_is_shown_and_stored_in_dollars() {
    let cases = [
        (0.0, "$0.00"),
        (0.0000355, "$0.0000355"),
        (0.012345, "$0.0123"),
        (0.5, "$0.50"),
        (1234.567, "$1234.57"),
    ];
    for (dollars, shown) in cases {
        let cost = Cost::from_dollars(dollars);
        assert_eq!((cost.to_string(), json!(cost)), (shown.into(), json!(dollars)));
        assert_eq!(serde_json::from_value::<Cost>(json!(dollars)).unwrap(), cost);
    }
}

#[test]
fn a_price_below_zero_is_refused() {
    let builder = Kind::Local.builder("http://127.0.0.1:8080/v1", "m");
    assert!(builder.prices(Prices::new(-1.0, 1.0)).build().is_err());
}
