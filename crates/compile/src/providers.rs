//! Event providers.

use crate::document::Element;
use crate::text::{name, with};
use crate::{Application, Result};

impl Application<'_> {
    pub(crate) fn provider(&mut self, provider: Element<'_>) -> Result<()> {
        let class = provider.require("ClassName")?;
        if class.text()? != "FileSystemWatcherProvider" {
            let advice = "Make it a <NonHostedProvider>. Then have a program insert into the event class, or if the events \
                come from a web service, create a source of type 'http' for it";
            return Err(class.error(format!("the provider {} cannot be translated. {advice}", class.text()?)));
        }
        let [Some(folder), Some(events)] = provider.arguments(["WatchDirectory", "EventClassName"])? else {
            return Err(provider.error("it needs the arguments WatchDirectory and EventClassName"));
        };
        let folder = self.paths.resolve(folder).to_string_lossy().into();
        let options = [("type", "folder".into()), ("path", folder), ("format", "xml".into())];
        // Providers have names of their own, where sources share those of relations.
        let source = name(&format!("provider_{}", provider.require("ProviderName")?.text()?));
        let stream = name(&self.event_class_named(events)?);
        self.statements.push(format!("CREATE OR REPLACE SOURCE {source} INTO {stream}{}", with(&options)));
        Ok(())
    }
}
