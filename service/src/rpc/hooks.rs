//! Answers hooks, from memory and short reads. The work that an event causes happens afterwards.

use std::{collections::HashSet, sync::Arc, time::Duration};

use confab_proto::{
    Environment,
    hook::{Event, Notice, Payload},
    rpc::{HookReply, HookRequest, hooks_server::Hooks},
    spool,
};
use parking_lot::Mutex;
use tonic::{Request, Response};

use super::{Reply, status};
use crate::{Service, handoff::Handoffs, links};

const MAX_REMEMBERED_SUBJECTS: usize = 4096;

/// Capture would otherwise compete for a core with the hook that the agent is waiting for.
const LET_THE_SHIM_EXIT: Duration = Duration::from_millis(1);

pub struct HookRpc {
    service: Arc<Service>,
    /// What the notices that are safely stored have said.
    stored_subjects: Mutex<HashSet<u64>>,
}

impl HookRpc {
    pub fn new(service: Arc<Service>) -> Self {
        Self { service, stored_subjects: Mutex::default() }
    }

    fn answer(&self, request: HookRequest) -> anyhow::Result<HookReply> {
        let (agent, event) = (request.agent.parse()?, request.event.parse()?);
        let Service { paths, settings, .. } = &*self.service;
        let environment = Environment(request.environment);
        let text = Payload::decode(&request.payload);
        let Some(payload) = Payload::parse(&text) else { return Ok(HookReply::default()) };
        let config = &settings.current().config;
        let notice = Notice::of(agent, event, &payload, &environment, config, &paths.home);
        let Some(mut notice) = notice else { return Ok(HookReply::default()) };
        notice.claims = confab_shell::claims::of(event, &payload, &environment, &paths.home);
        let mut reply = links::answer(&self.service, &notice, &payload, &environment);
        let handoff = Handoffs::answer(&self.service, &notice, &payload);
        reply.context = handoff.into_iter().chain(reply.context).reduce(|a, b| format!("{a}\n{b}"));
        self.pass_on(notice);
        Ok(reply)
    }

    /// A notice that says something new is spooled first, so that a crash cannot lose what we
    /// have answered for. The others are only hints.
    fn pass_on(&self, notice: Notice) {
        let mut subjects = self.stored_subjects.lock();
        if subjects.len() >= MAX_REMEMBERED_SUBJECTS {
            subjects.clear();
        }
        let is_news = subjects.insert(notice.subject()) || notice.event == Event::SessionEnd;
        let spooled = is_news.then(|| spool::push(&self.service.paths, &notice).ok()).flatten();
        let service = self.service.clone();
        tokio::spawn(async move {
            tokio::time::sleep(LET_THE_SHIM_EXIT).await;
            service.capture.hook(notice, spooled);
        });
    }
}

#[tonic::async_trait]
impl Hooks for HookRpc {
    async fn deliver(&self, request: Request<HookRequest>) -> Reply<HookReply> {
        self.answer(request.into_inner()).map(Response::new).map_err(status)
    }
}
