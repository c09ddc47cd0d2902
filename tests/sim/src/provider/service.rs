//! Answers one HTTP request: read it, judge it, ask the model, record, respond.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, RwLock};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use super::answer::{Answer, Event, Mark};
use super::cache::Cache;
use super::delivery::ResponseBody;
use super::google;
use super::log::{Echo, Exchange, Log, Watch};
use super::options::Options;
use super::reading::{Reading, read};
use super::rejection::{Verdict, error_for};
use super::stored::Stored;
use crate::bedrock::{self, frames, sigv4};
use crate::reply::Fault;
use crate::{At, Framing, Prompt, Protocol, Reply, Usage};

pub(crate) type Model = Arc<dyn Fn(&Prompt) -> Reply + Send + Sync>;
type Outcome = Result<Response<ResponseBody>, Box<dyn Error + Send + Sync>>;

pub(crate) struct State {
    pub options: Options,
    pub model: RwLock<Model>,
    pub cache: Mutex<Cache>,
    pub stored: Mutex<Stored>,
    pub log: watch::Sender<Log>,
}

/// The provider as a hyper service, for a test that accepts connections itself.
#[derive(Clone)]
pub struct Service(pub(crate) Arc<State>);

impl Service {
    /// Serves HTTP/1 or HTTP/2 on one connection, such as a TLS stream, until it closes.
    pub async fn serve(self, connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        // Peers hang up and replies drop connections on purpose; the log has what matters.
        let _ = auto::Builder::new(TokioExecutor::new())
            .serve_connection(TokioIo::new(connection), self)
            .await;
    }
}

impl hyper::service::Service<Request<Incoming>> for Service {
    type Response = Response<ResponseBody>;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = Pin<Box<dyn Future<Output = Outcome> + Send>>;

    fn call(&self, request: Request<Incoming>) -> Self::Future {
        let state = self.0.clone();
        Box::pin(async move { state.handle(request).await })
    }
}

impl State {
    async fn handle(&self, request: Request<Incoming>) -> Outcome {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let path = head.uri.path_and_query().map_or("", |path| path.as_str());
        let access = self.check_access(&head, &body);
        if head.method == Method::POST
            && let Some(mut reading) = self.read(path, &head.headers, &body)
        {
            reading.verdict = access.and(reading.verdict);
            return self.exchange(reading).await;
        }
        if let Err(rejection) = access {
            let response = whole(403, json!({"message": rejection.message}).to_string());
            self.log.send_modify(|log| log.rejections.push(rejection));
            return response;
        }
        if let Some(account) = google::account(path) {
            return whole(200, account.to_string());
        }
        self.echo(Echo {
            method: head.method.to_string(),
            path: path.into(),
            headers: head.headers,
            body,
        })
    }

    fn check_access(&self, head: &Parts, body: &[u8]) -> Verdict {
        let host = head.headers.get("host").and_then(|it| it.to_str().ok());
        let request = sigv4::Signed {
            method: &head.method,
            host: (host.or(head.uri.authority().map(|it| it.as_str()))).unwrap_or_default(),
            uri: &head.uri,
            headers: &head.headers,
            body,
        };
        (self.options.aws_key.iter()).try_for_each(|key| request.check(key))
    }

    fn read(&self, path: &str, headers: &HeaderMap, body: &Bytes) -> Option<Reading> {
        let stored = || self.stored.lock().unwrap();
        let expand = |request: &mut Value| stored().expand(request, &self.options);
        let mut reading = read(path, headers.clone(), body.clone(), &self.options, expand)?;
        let admitted = stored().check(&reading.prompt, &self.options);
        reading.verdict = reading.verdict.and(admitted);
        Some(reading)
    }

    fn echo(&self, echo: Echo) -> Outcome {
        let headers = echo.headers.iter().map(|(name, value)| {
            (
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into(),
            )
        });
        let headers: Map<String, Value> = headers.collect();
        let body = json!({"method": echo.method, "path": echo.path, "headers": headers, "body": String::from_utf8_lossy(&echo.body)});
        if !self.options.unrecorded {
            self.log.send_modify(|log| log.echoes.push(echo));
        }
        whole(200, body.to_string())
    }

    fn reply_to(&self, reading: &Reading) -> Reply {
        let Reading {
            prompt, verdict, ..
        } = reading;
        if let Err(rejection) = verdict
            && !self.options.forgiving
        {
            return Reply::http(rejection.status, rejection.body(prompt, &self.options));
        }
        if prompt.counting {
            let field = if prompt.protocol == Protocol::Gemini {
                "totalTokens"
            } else if prompt.cloud().is_some_and(|it| it.is_bedrock()) {
                "inputTokens"
            } else {
                "input_tokens"
            };
            return Reply::http(200, json!({field: prompt.tokens()}));
        }
        let model = self.model.read().unwrap().clone();
        model(prompt)
    }

    async fn exchange(&self, reading: Reading) -> Outcome {
        let reply = self.reply_to(&reading);
        let prompt = Arc::new(reading.prompt);
        let mut answer = Answer::new(&prompt, &reading.json, &self.options, &reply);
        let error =
            |status, message| Some((status, error_for(&prompt, status, message).to_string()));
        let fixed = match &reply.fault {
            Some(Fault::Status(status, Some(body))) => Some((*status, body.clone())),
            Some(Fault::Status(status, None)) => error(*status, "The provider failed as scripted."),
            Some(Fault::ErrorEvent(_, message)) if answer.framing == Framing::Json => {
                error(500, message)
            }
            _ => None,
        };
        answer.usage = match (&fixed, reply.usage) {
            (Some(_), _) => Usage::default(),
            (None, Some(usage)) => usage,
            (None, None) => Usage {
                output: answer.usage.output,
                ..self.cache.lock().unwrap().charge(&prompt)
            },
        };
        let status = fixed.as_ref().map_or(200, |(status, _)| *status);
        let exchange = Exchange {
            prompt: prompt.clone(),
            status,
            usage: answer.billed(),
            rejection: reading.verdict.err(),
            hung_up: false,
        };
        let watch = Watch::record(&self.log, exchange, !self.options.unrecorded);

        for (_, gate) in reply.holds.iter().filter(|(at, _)| *at == At::Headers) {
            gate.pass().await;
        }
        if matches!(reply.fault, Some(Fault::Drop(At::Headers))) {
            watch.finish();
            return Err(io::Error::from(io::ErrorKind::ConnectionAborted).into());
        }
        let mut response = match fixed {
            Some((status, _)) if !reply.pieces.is_empty() => {
                let piece = |bytes| Event {
                    mark: Mark::Plain,
                    bytes,
                };
                let pieces = reply.pieces.iter().cloned().map(piece).collect();
                Response::builder()
                    .status(status)
                    .body(ResponseBody::scripted(&answer, pieces, &reply, watch))?
            }
            Some((status, body)) => {
                watch.finish();
                whole(status, body)?
            }
            None => {
                let events = answer.events();
                let mut stored = self.stored.lock().unwrap();
                stored.keep_calls(&answer);
                if reply.fault.is_none() {
                    stored.keep_output(&answer, &events);
                }
                scripted(&answer, events, &reply, watch)?
            }
        };
        if status != 200 && prompt.cloud().is_some_and(|it| it.is_bedrock()) {
            let kind = bedrock::error_type(status).parse()?;
            response.headers_mut().insert("x-amzn-errortype", kind);
        }
        for (name, value) in &reply.headers {
            let (headers, name) = (response.headers_mut(), name.parse::<HeaderName>()?);
            match value.as_str() {
                "" => headers.remove(name),
                value => headers.insert(name, value.parse()?),
            };
        }
        Ok(response)
    }
}

fn whole(status: u16, body: String) -> Outcome {
    let response = Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "application/json")
        .header(CONTENT_LENGTH, body.len());
    Ok(response.body(ResponseBody::whole(Bytes::from(body)))?)
}

fn scripted(answer: &Answer, events: Vec<Event>, reply: &Reply, watch: Watch) -> Outcome {
    let content_type = if answer.bedrock_stream().is_some() {
        frames::CONTENT_TYPE
    } else if answer.framing == Framing::Sse {
        "text/event-stream; charset=utf-8"
    } else {
        answer.framing.content_type()
    };
    let mut response = Response::builder().header(CONTENT_TYPE, content_type);
    if answer.framing == Framing::Json && reply.fault.is_none() {
        response = response.header(CONTENT_LENGTH, events[0].bytes.len());
    }
    Ok(response.body(ResponseBody::scripted(answer, events, reply, watch))?)
}
