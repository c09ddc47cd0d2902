//! A pleat adapter that builds on a built-in one. Write only what your service does differently.

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::types::{Head, Request};
use pleat_adapter_sdk::{Derived, Result, Service};

struct Wire;

pleat_adapter_sdk::export!(Derived<Wire>);

impl Service for Wire {
    type Base = the_base::TheBase;

    const NAME: &str = "my-adapter";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    /// The adapter gets each POST whose upstream path ends in one of these.
    #[rustfmt::skip]
    const ROUTES: &[&str] = &[
        "the routes",
    ];

    /// Correct here what the service says in another place, such as the model or whether to stream.
    /// `Service` has further functions, for an envelope around requests or events.
    fn complete_request(_head: &Head, _body: Json, _request: &mut Request) -> Result<()> {
        Ok(())
    }
}
