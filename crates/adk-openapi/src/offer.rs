//! One operation as the model is offered it.

use std::{sync::Arc, time::Duration};

use adk_core::{Effect, ToolSpec, tool::prefixed_name};
use serde_json::Value;

use crate::{
    document::Document,
    operation::{Operation, Parameter, Place},
    rules::Rules,
    schema,
    service::{Credential, Service},
};

/// The headers that say where a request goes, who sends it or how it is framed.
const OWN_HEADERS: &str = "accept accept-encoding authorization connection content-encoding \
    content-length content-type cookie expect host proxy-authorization te trailer \
    transfer-encoding upgrade x-http-method x-http-method-override x-method-override";

/// What all the tools of a file share.
pub(crate) struct Api {
    pub(crate) document: Document,
    /// Every operation, those that are not offered included.
    pub(crate) operations: Vec<Operation>,
    pub(crate) service: Service,
}

pub(crate) struct OperationTool {
    pub(crate) api: Arc<Api>,
    place: usize,
    pub(crate) spec: ToolSpec,
    pub(crate) credential: Option<Credential>,
    pub(crate) key_header: Option<String>,
}

impl OperationTool {
    pub(crate) fn new(
        api: Arc<Api>,
        place: usize,
        prefix: &str,
        rules: &Rules,
        deferred: bool,
    ) -> Result<Self, String> {
        let operation = &api.operations[place];
        let name = prefixed_name(prefix, &operation.id);
        let mut spec = ToolSpec::new(name, &operation.description, Value::Null);
        spec.effect = rules.effect(operation);
        spec.parallel_safe = spec.effect == Effect::ReadOnly;
        spec.needs_approval = rules.needs_approval(operation);
        // The tool's own deadline passes first, since it can say more.
        spec.timeout = Some(api.service.timeout + Duration::from_secs(30));
        spec.deferred = deferred;
        let credential = api.service.credentials.for_operation(&api.document, operation)?;
        let key_header = rules.key_header(operation);

        let mut tool = Self { api, place, spec, credential, key_header };
        tool.spec.schema = tool.schema(if deferred { schema::outline } else { schema::whole });
        Ok(tool)
    }

    pub(crate) fn operation(&self) -> &Operation {
        &self.api.operations[self.place]
    }

    /// Returns the parameters that the model gives.
    pub(crate) fn parameters(&self) -> Vec<&Parameter> {
        self.operation().parameters.iter().filter(|it| !self.fills(it)).collect()
    }

    /// Tells whether the kit or the user's settings give this parameter.
    fn fills(&self, parameter: &Parameter) -> bool {
        let service = &self.api.service;
        let headers = OWN_HEADERS.split(' ').chain(self.key_header.as_deref());
        let mut headers = headers.chain(service.headers.keys().map(|name| name.as_str()));
        headers.any(|name| parameter.is(Place::Header, name))
            || service.base_url.query_pairs().any(|(name, _)| parameter.is(Place::Query, &name))
            || self.credential.as_ref().is_some_and(|it| parameter.is(it.place, &it.name))
    }

    pub(crate) fn schema(&self, form: schema::Form) -> Value {
        form(&self.api.document, &self.parameters(), self.operation().body.as_ref())
    }
}
