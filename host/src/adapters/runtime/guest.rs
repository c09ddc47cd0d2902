//! One instance of an adapter. Each method is a function of `wit/adapter.wit`, run within the
//! sandbox's limits, with its answer checked.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower, ResourceAny, TypedFunc};

use super::adapter::Code;
use super::fault::quote;
use super::sandbox::{Sandbox, timed};
use super::{Fault, FaultKind, checks};
use crate::adapters::supervision::{Supervisor, Writing};
use crate::adapters::wit;

type Adapt = TypedFunc<(wit::Adaptation, Vec<String>), (wit::Adaptation,)>;

pub struct Guest {
    code: Arc<Code>,
    store: Store<Sandbox>,
    instance: Box<wit::PleatAdapter>,
    /// The whole instance, in which the optional exports are looked up.
    whole: Instance,
    adapt: Option<Adapt>,
    reply: Option<ResourceAny>,
    /// False once a call has trapped or been dropped midway: the instance cannot be entered again.
    intact: bool,
    pub(super) supervisor: Option<Box<Supervisor>>,
}

/// Calls an export. A macro, since each export's future borrows the store in a type of its own.
macro_rules! call {
    ($guest:ident, $name:expr, $exports:expr, $function:ident($($argument:expr),*)) => {{
        if !std::mem::replace(&mut $guest.intact, false) {
            return Err($guest.code.fault($name, FaultKind::NotReady));
        }
        $guest.store.set_epoch_deadline(1);
        let (exports, scale) = ($exports, $guest.store.data().scale);
        let call = exports.$function(&mut $guest.store $(, $argument)*);
        let result = timed(&$guest.code.runtime, scale, call).await;
        $guest.intact = result.is_ok();
        result.map_err(|error| $guest.code.diagnose($name, &$guest.store, &error))
    }};
    ($guest:ident, $name:expr, reply.$function:ident($($argument:expr),*)) => {{
        let reply = $guest.reply.ok_or_else(|| $guest.code.fault($name, FaultKind::NotReady))?;
        let exports = $guest.instance.pleat_adapter_adapter();
        call!($guest, $name, exports.reply(), $function(reply $(, $argument)*))
    }};
    ($guest:ident, $name:expr, $function:ident($($argument:expr),*)) => {
        call!($guest, $name, $guest.instance.pleat_adapter_adapter(), $function($($argument),*))
    };
}

/// Has the supervisor go over an answer, which stands if there is none.
macro_rules! supervised {
    ($guest:ident, $answer:expr, $method:ident($($argument:expr),*)) => {
        match &mut $guest.supervisor {
            None => $answer,
            Some(supervisor) => Box::pin(supervisor.$method($($argument),*)).await,
        }
    };
}

/// Calls one of the exports that write for the client.
macro_rules! emit {
    ($guest:ident, $name:expr, $writing:expr, $function:ident($($argument:expr),*)) => {{
        let bytes = call!($guest, $name, reply.$function($($argument),*))?;
        supervised!($guest, Ok(bytes), emit($name, $writing, bytes))
    }};
}

impl Code {
    pub fn fault(&self, call: &'static str, kind: FaultKind) -> Fault {
        let fault = Fault {
            adapter: self.label.clone(),
            call,
            kind,
        };
        // `emit-error` follows a failure, which must not count twice.
        if fault.kind.blames_adapter() && call != "emit-error" {
            self.record.note_fault(&fault);
            self.runtime.faulted.notify_one();
        }
        fault
    }

    fn diagnose(
        &self,
        call: &'static str,
        store: &Store<Sandbox>,
        error: &wasmtime::Error,
    ) -> Fault {
        self.fault(call, store.data().diagnose(error, &self.runtime.settings))
    }
}

impl Guest {
    pub(super) async fn new(code: Arc<Code>) -> Result<Self, Fault> {
        let mut store = Sandbox::store(&code.runtime);
        let made = timed(
            &code.runtime,
            1,
            code.linked.instance_pre().instantiate_async(&mut store),
        )
        .await;
        let whole = made.map_err(|error| code.diagnose("start-up", &store, &error))?;
        let instance = code.exports.load(&mut store, &whole).map_err(|error| {
            let cause = quote(&error.root_cause().to_string());
            code.fault("start-up", FaultKind::Misfit(cause))
        })?;
        let mut guest = Self {
            code,
            store,
            instance: Box::new(instance),
            whole,
            adapt: None,
            reply: None,
            intact: true,
            supervisor: None,
        };
        guest.adapt = guest.optional(wit::MODEL_TRAITS, "adapt")?;
        Ok(guest)
    }

    /// Another instance for the same request.
    pub async fn sibling(&mut self) -> Result<Self, Fault> {
        let mut guest = Self::new(self.code.clone()).await?;
        guest.supervisor = self.supervisor.as_ref().map(|it| Box::new(it.sibling()));
        Ok(guest)
    }

    /// The size of the instance's memory, which never shrinks.
    pub fn memory_bytes(&self) -> usize {
        self.store.data().memory_bytes
    }

    fn make_room(&mut self, input_bytes: usize) {
        Sandbox::make_room(&mut self.store, &self.code.runtime.settings, input_bytes);
    }

    /// Applies the output limit of one call to the total of several.
    pub fn check_output(&self, call: &'static str, bytes: usize) -> Result<(), Fault> {
        checks::output(bytes, &self.code.runtime.settings)
            .map_err(|kind| self.code.fault(call, kind))
    }

    pub(super) async fn describe(&mut self) -> Result<wit::Description, Fault> {
        call!(self, "describe", call_describe())
    }

    /// Nothing, if the adapter lacks the export.
    pub(super) async fn cannot(&mut self) -> Result<Vec<String>, Fault> {
        const NAME: &str = "cannot";
        let Some(function) = self.optional(wit::INABILITIES, NAME)? else {
            return Ok(Vec::new());
        };
        let (names,) = call!(self, NAME, function, call_async(()))?;
        Ok(names)
    }

    fn optional<Arguments: ComponentNamedList + Lower, Results: ComponentNamedList + Lift>(
        &mut self,
        interface: &str,
        name: &'static str,
    ) -> Result<Option<TypedFunc<Arguments, Results>>, Fault> {
        let (whole, store) = (self.whole, &mut self.store);
        let interface = whole.get_export_index(&mut *store, None, interface);
        let index = interface.and_then(|it| whole.get_export_index(&mut *store, Some(&it), name));
        let function = index.map(|index| whole.get_typed_func(store, index));
        (function.transpose()).map_err(|error| self.code.diagnose(name, &self.store, &error))
    }

    /// Lets a referee read `body` on another thread, while [`Guest::parse_request`] does here.
    pub fn announce_request(&mut self, body: &Bytes) {
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.announce_request(body);
        }
    }

    /// The inner error is the adapter's reason for leaving the body alone.
    pub async fn parse_request(
        &mut self,
        head: &wit::Head,
        body: &[u8],
    ) -> Result<Result<wit::Request, String>, Fault> {
        const NAME: &str = "parse-request";
        self.make_room(body.len());
        let parsed = call!(self, NAME, call_parse_request(head, body))?;
        if let Ok(request) = &parsed {
            checks::request(request, body.len()).map_err(|kind| self.code.fault(NAME, kind))?;
        }
        let parsed = parsed.map_err(|reason| quote(&reason));
        supervised!(self, Ok(parsed), parse_request(body, parsed))
    }

    /// Changes nothing if the adapter lacks the export. Returns whether system entries may be written.
    pub async fn adapt(
        &mut self,
        request: &mut wit::Request,
        traits: &[String],
    ) -> Result<bool, Fault> {
        let Some(function) = self.adapt else {
            return Ok(false);
        };
        let plain = wit::Adaptation {
            dialect: std::mem::take(&mut request.dialect),
            inserted_calls: request.inserted_calls,
            takes_system_entries: false,
        };
        let (adapted,) = call!(self, "adapt", function, call_async((plain, traits.into())))?;
        (request.dialect, request.inserted_calls) = (adapted.dialect, adapted.inserted_calls);
        supervised!(self, Ok(()), adapt(traits))?;
        Ok(adapted.takes_system_entries)
    }

    pub async fn build_entries(
        &mut self,
        dialect: &str,
        entries: &[wit::Entry],
    ) -> Result<Vec<Vec<wit::Piece>>, Fault> {
        const NAME: &str = "build-entries";
        self.make_room(entries.iter().map(checks::source_len).sum());
        let built = call!(self, NAME, call_build_entries(dialect, entries))?;
        let built =
            built.map_err(|reason| self.code.fault(NAME, FaultKind::Refused(quote(&reason))))?;
        checks::entries(&built, entries, &self.code.runtime.settings)
            .map_err(|kind| self.code.fault(NAME, kind))?;
        supervised!(self, Ok(built), build_entries(entries, built))
    }

    pub async fn build_request(&mut self, envelope: &wit::Envelope) -> Result<wit::Layout, Fault> {
        const NAME: &str = "build-request";
        self.make_room(envelope.body.len());
        let layout = call!(self, NAME, call_build_request(envelope))?;
        let layout =
            layout.map_err(|reason| self.code.fault(NAME, FaultKind::Refused(quote(&reason))))?;
        checks::layout(&layout, envelope, &self.code.runtime.settings)
            .map_err(|kind| self.code.fault(NAME, kind))?;
        supervised!(self, Ok(layout), build_request(envelope, layout))
    }

    pub async fn extract_text_triggers(&mut self, text: &str) -> Result<Vec<wit::Trigger>, Fault> {
        let found = call!(
            self,
            "extract-text-triggers",
            call_extract_text_triggers(text)
        )?;
        supervised!(self, Ok(found), extract_text_triggers(text, found))
    }

    pub async fn classify_error(
        &mut self,
        status: u16,
        body: &[u8],
    ) -> Result<wit::ErrorClass, Fault> {
        call!(self, "classify-error", call_classify_error(status, body))
    }

    /// Makes the `reply` that the methods below act on, in place of any earlier one.
    pub async fn open_reply(
        &mut self,
        dialect: &str,
        streaming: bool,
        own_tools: &[String],
    ) -> Result<(), Fault> {
        let exports = self.instance.pleat_adapter_adapter();
        self.reply = Some(call!(
            self,
            "reply",
            exports.reply(),
            call_constructor(dialect, streaming, own_tools)
        )?);
        supervised!(self, Ok(()), open_reply(streaming))
    }

    pub async fn begin_round(&mut self, content_type: &str) -> Result<String, Fault> {
        let sent = call!(self, "begin-round", reply.call_begin_round(content_type))?;
        supervised!(self, Ok(sent), begin_round(content_type, sent))
    }

    pub async fn parse_stream(
        &mut self,
        bytes: &[u8],
        end: bool,
        may_pass: bool,
    ) -> Result<wit::Parsed, Fault> {
        const NAME: &str = "parse-stream";
        let parsed = call!(self, NAME, reply.call_parse_stream(bytes, end, may_pass))?;
        if let Ok(parsed) = &parsed {
            checks::parsed(parsed, may_pass).map_err(|kind| self.code.fault(NAME, kind))?;
        }
        let parsed =
            parsed.map_err(|reason| self.code.fault(NAME, FaultKind::Unreadable(quote(&reason))));
        supervised!(self, parsed, parse_stream(bytes, end, parsed))
    }

    pub async fn emit_text(&mut self, delta: &wit::Delta) -> Result<Vec<u8>, Fault> {
        emit!(
            self,
            "emit-text",
            Writing::Text(&delta.text),
            call_emit_text(delta)
        )
    }

    pub async fn emit_reasoning(&mut self, delta: &wit::Delta) -> Result<Vec<u8>, Fault> {
        emit!(
            self,
            "emit-reasoning",
            Writing::Other,
            call_emit_reasoning(delta)
        )
    }

    pub async fn emit_tool_call(&mut self, delta: &wit::CallDelta) -> Result<Vec<u8>, Fault> {
        emit!(
            self,
            "emit-tool-call",
            Writing::Other,
            call_emit_tool_call(delta)
        )
    }

    pub async fn emit_opaque(&mut self, frame: &[u8]) -> Result<Vec<u8>, Fault> {
        emit!(self, "emit-opaque", Writing::Other, call_emit_opaque(frame))
    }

    pub async fn emit_marker(&mut self, line: &str) -> Result<Vec<u8>, Fault> {
        emit!(
            self,
            "emit-marker",
            Writing::Text(line),
            call_emit_marker(line)
        )
    }

    pub async fn emit_keepalive(&mut self) -> Result<Vec<u8>, Fault> {
        emit!(
            self,
            "emit-keepalive",
            Writing::Keepalive,
            call_emit_keepalive()
        )
    }

    pub async fn emit_completion(&mut self, completion: wit::Completion) -> Result<Vec<u8>, Fault> {
        emit!(
            self,
            "emit-completion",
            Writing::Completion,
            call_emit_completion(completion)
        )
    }

    pub async fn emit_error(
        &mut self,
        failure: &wit::Failure,
        in_stream: bool,
    ) -> Result<Vec<u8>, Fault> {
        match supervised!(self, Ok(None), emit_error(failure, in_stream))? {
            Some(referees) => Ok(referees),
            None => call!(
                self,
                "emit-error",
                reply.call_emit_error(failure, in_stream)
            ),
        }
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if tracing::enabled!(tracing::Level::DEBUG) {
            for line in String::from_utf8_lossy(&self.store.data().log()).lines() {
                tracing::debug!("adapter {} wrote: {}", self.code.label, quote(line));
            }
        }
    }
}
