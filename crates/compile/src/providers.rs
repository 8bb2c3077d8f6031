//! Event providers.

use crate::document::Element;
use crate::text::{name, with};
use crate::{Application, Result};

impl Application<'_> {
    pub(crate) fn provider(&mut self, provider: Element<'_>) -> Result<()> {
        let class = provider.require("ClassName")?;
        if class.text()? != "FileSystemWatcherProvider" {
            let advice = "Make it a <NonHostedProvider>, and have a program insert into the event class";
            return Err(class.error(format!("the provider {} cannot be translated. {advice}", class.text()?)));
        }
        let [Some(folder), Some(events)] = provider.arguments(["WatchDirectory", "EventClassName"])? else {
            return Err(provider.error("it needs the arguments WatchDirectory and EventClassName"));
        };
        let escape = |c| if matches!(c, '*' | '?' | '[' | ']') { format!("[{c}]") } else { String::from(c) };
        let folder: String = self.paths.resolve(folder).to_string_lossy().chars().map(escape).collect();
        let options = [("type", "file".into()), ("path", folder + "/*.[xX][mM][lL]"), ("format", "xml".into())];
        // Providers have names of their own, where sources share those of relations.
        let source = name(&format!("provider_{}", provider.require("ProviderName")?.text()?));
        let stream = name(&self.event_class_named(events)?);
        self.statements.push(format!("CREATE OR REPLACE SOURCE {source} INTO {stream}{}", with(&options)));
        Ok(())
    }
}
