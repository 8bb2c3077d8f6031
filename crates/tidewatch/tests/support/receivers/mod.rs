//! Servers on loopback for channels to send to. Each runs on a thread of its own until it is dropped.

mod http;
mod smtp;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub use http::{Answer, Request};
pub use smtp::{LOGIN, Mail, Security};
pub use tls::Identity;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};

/// A server that keeps each [`Request`] or [`Mail`] that it gets.
pub struct Receiver<T> {
    pub address: SocketAddr,
    received: watch::Sender<Vec<T>>,
    connections: Arc<AtomicUsize>,
    _leash: oneshot::Sender<()>,
}

impl<T: Clone + Send + Sync + 'static> Receiver<T> {
    fn start<F>(converse: impl Fn(TcpStream, watch::Sender<Vec<T>>) -> F + Send + 'static) -> Self
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (_leash, dropped) = oneshot::channel();
        let (address, received) = (listener.local_addr().unwrap(), watch::Sender::default());
        let receiver = Self { address, received, connections: Arc::default(), _leash };
        let (received, connections) = (receiver.received.clone(), receiver.connections.clone());
        let accept = async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::Relaxed);
                stream.set_nodelay(true).ok();
                tokio::spawn(converse(stream, received.clone()));
            }
        };
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(accept);
            runtime.block_on(dropped).ok();
        });
        receiver
    }

    /// All so far, in order of arrival.
    pub fn received(&self) -> Vec<T> {
        self.received.borrow().clone()
    }

    /// All so far, once there are at least `count`.
    pub async fn wait_for(&self, count: usize) -> Vec<T> {
        let mut received = self.received.subscribe();
        let enough = tokio::time::timeout(Duration::from_secs(60), received.wait_for(|all| all.len() >= count));
        assert!(enough.await.is_ok(), "{} of {count} arrived", self.received.borrow().len());
        self.received()
    }

    /// How many it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}
