//! What comes before the start-up packet: the client's requests to encrypt.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::socket::Socket;
use crate::tls::{self, Stream, Tls};

/// Each is its length and a code.
const TLS_REQUEST: [u8; 8] = (8 << 32 | 80_877_103_u64).to_be_bytes();
const GSS_REQUEST: [u8; 8] = (8 << 32 | 80_877_104_u64).to_be_bytes();

/// No more than a request is read, so nothing that came in the clear can pass for encrypted.
pub async fn negotiate(mut stream: TcpStream, tls: &Tls) -> io::Result<Socket<Stream>> {
    while !tls::is_handshake(&stream).await? {
        let mut request = [0; 8];
        stream.read_exact(&mut request).await?;
        match request {
            TLS_REQUEST => {
                stream.write_all(b"S").await?;
                break;
            }
            GSS_REQUEST => stream.write_all(b"N").await?,
            start => {
                let mut socket = Socket::new(Stream::Left(stream));
                socket.input.extend_from_slice(&start);
                return Ok(socket);
            }
        }
    }
    Ok(Socket::new(tls::accept(&tls.sql, stream).await?))
}
