//! `COPY` in both directions. The engine reads and writes the data; this carries it.

use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::copy::{CopyDone, CopyInResponse, CopyOutResponse};
use tidewatch_engine::{CopyIn, CopyOut, Next};
use tidewatch_types::{Error, SqlState};

use super::connection::Connection;
use super::wire::{Step, Stop, violation};

impl Connection<'_> {
    pub(super) async fn copy_in(&mut self, mut copy: CopyIn) -> Step {
        let (is_binary, width) = (copy.is_binary(), copy.width());
        self.begin_transfer(false);
        self.wire.send(CopyInResponse::new(is_binary.into(), width as i16, vec![is_binary.into(); width]));
        loop {
            match self.wire.receive_copy_data(|data| copy.write(data)).await? {
                Request::CopyDone(_) => break,
                Request::CopyFail(fail) => {
                    let message = format!("COPY from stdin failed: {}", fail.message);
                    return Err(Error::new(SqlState::QUERY_CANCELED, message).into());
                }
                // A driver sends these behind every Execute, not knowing that this one starts a COPY.
                Request::Flush(_) | Request::Sync(_) => {}
                _ => return Err(Stop::Fatal(violation("unexpected message type during COPY from stdin"))),
            }
        }
        let tag = self.session.finish_copy(copy).await?;
        self.complete(tag);
        Ok(())
    }

    pub(super) async fn copy_out(&mut self, mut copy: CopyOut) -> Step {
        let (is_binary, width) = (copy.is_binary(), copy.width());
        self.begin_transfer(copy.is_endless());
        self.wire.send(CopyOutResponse::new(is_binary.into(), width as i16, vec![is_binary.into(); width]));
        loop {
            let lines = match copy.try_next()? {
                Next::Batch(lines) => Some(lines),
                Next::Pending => self.wire.wait_for(copy.next()).await?,
                Next::End => None,
            };
            let Some(lines) = lines else { break };
            lines.iter().for_each(|line| self.wire.write(b'd', |out| out.extend_from_slice(line)));
            self.wire.flush_if_full().await?;
        }
        self.wire.send(CopyDone::new());
        self.complete(copy.tag());
        Ok(())
    }
}
