//! Delivery channels. The instance names them, and the protocols of notification classes say the rest.

use crate::Result;
use crate::document::Element;
use crate::paths::Paths;
use crate::text::{name, with};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    File,
    Smtp,
}

pub struct Channels {
    /// Each with its file's path or its server's URL.
    channels: Vec<(String, Protocol, String)>,
    /// Options for all the channels of a protocol.
    shared: Vec<(Protocol, &'static str, String)>,
}

impl Protocol {
    pub fn named(element: Element<'_>) -> Result<Self> {
        match element.text()?.to_lowercase().as_str() {
            "file" => Ok(Self::File),
            "smtp" => Ok(Self::Smtp),
            _ => Err(element.error(format!("the protocol {} cannot be translated. Use SMTP or File", element.text()?))),
        }
    }
}

impl Channels {
    pub fn read(instance: Option<Element<'_>>, paths: &Paths) -> Result<Self> {
        let mut channels = Vec::new();
        for channel in instance.iter().flat_map(|instance| instance.all("DeliveryChannels/DeliveryChannel")) {
            let protocol = Protocol::named(channel.require("ProtocolName")?)?;
            let [argument] = channel.arguments([if protocol == Protocol::File { "FileName" } else { "SmtpServer" }])?;
            let place = match (protocol, argument) {
                (Protocol::File, Some(file)) => paths.resolve(file).to_string_lossy().into(),
                (Protocol::File, None) => return Err(channel.error("it needs the argument FileName")),
                (Protocol::Smtp, Some(server)) => format!("smtp://{}", server.text()?),
                (Protocol::Smtp, None) => "smtp://localhost".into(),
            };
            channels.push((channel.require("DeliveryChannelName")?.text()?, protocol, place));
        }
        Ok(Self { channels, shared: Vec::new() })
    }

    /// Each class has such a setting of its own, but here it belongs to the channel.
    pub fn share(&mut self, protocol: Protocol, option: &'static str, value: String, at: Element<'_>) -> Result<()> {
        match self.shared.iter().find(|it| (it.0, it.1) == (protocol, option)) {
            Some((.., earlier)) if *earlier != value => {
                Err(at.error(format!("a channel has one {option}, and another notification class gives '{earlier}'")))
            }
            Some(_) => Ok(()),
            None => {
                self.shared.push((protocol, option, value));
                Ok(())
            }
        }
    }

    /// As a template or a device names them.
    pub fn names(&self, protocol: Protocol) -> Vec<String> {
        self.channels.iter().filter(|it| it.1 == protocol).map(|it| it.0.to_lowercase()).collect()
    }

    pub fn statements(&self) -> Vec<String> {
        let statement = |(channel, protocol, place): &(String, Protocol, String)| {
            let mut options = match protocol {
                Protocol::File => vec![("type", "file".into()), ("path", place.clone())],
                Protocol::Smtp => vec![("type", "smtp".into()), ("url", place.clone())],
            };
            options.extend(self.shared.iter().filter(|it| it.0 == *protocol).map(|it| (it.1, it.2.clone())));
            format!("CREATE OR REPLACE CHANNEL {}{}", name(channel), with(&options))
        };
        let is_used = |channel: &&(String, Protocol, String)| self.shared.iter().any(|it| it.0 == channel.1);
        self.channels.iter().filter(is_used).map(statement).collect()
    }

    /// The channels whose protocol no notification class has.
    pub fn unused(&self) -> impl Iterator<Item = &str> {
        self.channels.iter().filter(|channel| self.shared.iter().all(|it| it.0 != channel.1)).map(|it| it.0.as_str())
    }
}
