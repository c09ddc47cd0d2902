//! Where a request goes, by its path and by who asks.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{ACCEPT, LOCATION};
use hyper::{Method, Request, Response, StatusCode};

use super::Server;
use super::gate::{self, Denial, Door};
use super::reports::Report;
use crate::access::Caller;
use crate::config::Live;
use crate::http::{Body, body, error_response, upload};
use crate::pages;

impl Server {
    /// `is_exposed` says that the request has crossed a network in the clear.
    pub async fn dispatch(&self, request: Request<Incoming>, is_exposed: bool) -> Response<Body> {
        self.proxy.afterwork.catch_up();
        if is_browser_at_root(&request) {
            let moved = Response::builder().status(StatusCode::FOUND);
            let moved = moved.header(LOCATION, "_pleat/").body(body::full(""));
            return moved.expect("the header is valid");
        }
        let settings = self.proxy.config.live();
        let door = Door::of(request.uri().path());
        let patience = settings.limits.body_stall_timeout();
        let watched = |body| upload::watch(body, patience);
        let lacks_tls = is_exposed && settings.tls.is_some();
        let denial = match gate::admit(&settings.access, door, lacks_tls, &request) {
            Ok(Some(Caller::Tenant(tenant))) if door == Door::Proxy => {
                let proxy = self.proxy.clone();
                return proxy.handle(settings, tenant, request.map(watched)).await;
            }
            Ok(caller) => match (Report::at(request.uri().path(), caller.as_ref()), caller) {
                (Some(report), _) => return self.report(report, request.method()).await,
                (None, Some(Caller::Tenant(tenant))) => {
                    return self.page(&settings, tenant, request).await;
                }
                (None, _) => Denial::Operator,
            },
            Err(denial) => denial,
        };
        tracing::warn!("{} refused: {denial}", request.method());
        drop(request.map(watched));
        denial.response()
    }

    /// Reading conversations takes memory too, so it counts toward the tenant's share.
    async fn page(
        &self,
        settings: &Live,
        tenant: Arc<str>,
        request: Request<Incoming>,
    ) -> Response<Body> {
        let is_counted = (request.uri().path()).starts_with("/_pleat/api/conversations");
        let permit = is_counted.then(|| self.proxy.permit(settings, &tenant));
        let permit = match permit.transpose() {
            Ok(permit) => permit,
            Err(busy) => return error_response(StatusCode::SERVICE_UNAVAILABLE, &busy.to_string()),
        };
        let response = pages::handle(&self.proxy, &tenant, &request).await;
        match permit {
            Some(permit) => response.map(|body| body::holding(body, permit)),
            None => response,
        }
    }
}

fn is_browser_at_root<B>(request: &Request<B>) -> bool {
    let wants_page = || {
        (request.headers().get(ACCEPT)).is_some_and(|it| it.as_bytes().starts_with(b"text/html"))
    };
    request.uri().path() == "/" && request.method() == Method::GET && wants_page()
}
