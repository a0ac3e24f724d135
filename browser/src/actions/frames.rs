//! Crosses between an `<iframe>` and the document in it, whichever process that is in.

use chromiumoxide::cdp::browser_protocol::dom::{
    BackendNodeId, DescribeNodeParams, GetFrameOwnerParams, ResolveNodeParams,
};
use chromiumoxide::cdp::js_protocol::runtime::{ExecutionContextId, ReleaseObjectParams};
use serde::Deserialize;
use serde_json::json;

use super::context::Page;
use super::outcome::Outcome;
use crate::Undo;
use crate::cdp::CdpError;
use crate::page::{Call, Evaluated, Remote, World, summon, unless_gone};

/// An element as Chrome's DOM commands name it, until this is dropped.
pub(super) struct Object {
    pub id: String,
    _release: Undo,
}

impl Page<'_> {
    fn hold(&self, world: &World, remote: Remote) -> Result<Object, CdpError> {
        let id = remote.object_id.ok_or(CdpError::DocumentGone)?;
        let (connection, session, release) =
            (self.connection().clone(), world.session.clone(), ReleaseObjectParams::new(id.clone()));
        Ok(Object { id, _release: Undo::new(move || drop(connection.send(Some(&session), release))) })
    }

    /// The element that a helper gave `handle` for.
    pub async fn object(&self, world: &World, handle: u32) -> Result<Object, CdpError> {
        let found = world.start(self.connection(), "elementOf", json!([handle]), Call::ForObject).await?;
        self.hold(world, found.outcome().map_err(CdpError::Refused)?)
    }

    /// The document in the `<iframe>` that has `handle` in `parent`, if it has one yet.
    pub async fn enter(&self, parent: &World, handle: u32) -> Outcome<Option<World>> {
        let known = self.with(|tab| {
            let mut children = tab.subframes.iter().filter(|(_, frame)| frame.parent.as_ref() == Some(&parent.frame));
            children.find(|(_, frame)| frame.owner == Some(handle)).map(|(id, _)| id.clone())
        });
        let frame = match known.flatten() {
            Some(frame) => Some(frame),
            None => unless_gone(self.frame_in(parent, handle).await)?.flatten(),
        };
        let Some(frame) = frame else { return Ok(None) };
        let world = || {
            self.with(|tab| tab.frame_mut(&frame).map(|frame| (frame.owner.replace(handle), frame.world.clone()))?.1)
                .flatten()
        };
        if world().is_none() {
            // An empty frame that no script has touched has no worlds until one is asked for.
            let _ = summon(self.connection(), &parent.session, &frame).await;
        }
        Ok(world())
    }

    async fn frame_in(&self, parent: &World, handle: u32) -> Result<Option<String>, CdpError> {
        #[derive(Deserialize)]
        struct Described {
            node: Node,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Node {
            frame_id: Option<String>,
        }

        let element = self.object(parent, handle).await?;
        let describe = DescribeNodeParams::builder().object_id(element.id.clone()).build();
        Ok(self.connection().ask::<Described>(Some(&parent.session), describe).await?.node.frame_id)
    }

    /// The document around a subframe, and the handle of its `<iframe>` there, unless either has gone.
    pub async fn leave(&self, frame: &str) -> Outcome<Option<(World, u32)>> {
        let around = self.with(|tab| {
            let frame = tab.frame(frame)?;
            Some((tab.frame(frame.parent.as_ref()?)?.world.clone()?, frame.owner))
        });
        let Some((parent, known)) = around.flatten() else { return Ok(None) };
        let handle = match known {
            Some(handle) => Some(handle),
            None => unless_gone(self.owner_of(frame, &parent).await)?,
        };
        self.with(|tab| tab.frame_mut(frame).map(|frame| frame.owner = handle));
        Ok(handle.map(|handle| (parent, handle)))
    }

    async fn owner_of(&self, frame: &str, parent: &World) -> Result<u32, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Owner {
            backend_node_id: BackendNodeId,
        }
        #[derive(Deserialize)]
        struct Resolved {
            object: Remote,
        }

        let (connection, session) = (self.connection(), Some(parent.session.as_str()));
        let owner: Owner = connection.ask(session, GetFrameOwnerParams::new(frame.to_owned())).await?;
        let resolve = ResolveNodeParams::builder().backend_node_id(owner.backend_node_id);
        let resolve = resolve.execution_context_id(ExecutionContextId::new(parent.id)).build();
        let element = self.hold(parent, connection.ask::<Resolved>(session, resolve).await?.object)?;
        parent.start(connection, "handleOf", json!([]), Call::On(element.id.clone())).await.and_then(Evaluated::value)
    }
}
