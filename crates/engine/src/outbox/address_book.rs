//! Where a notification goes, by `tidewatch.subscribers` and `tidewatch.devices`.

use std::rc::Rc;

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};
use tidewatch_sql::catalog::{DEVICES, Definition, SUBSCRIBERS};
use tidewatch_types::{Row, Value, row};

use super::delivery::Delivery;
use crate::root::Root;
use crate::system_tables::borrowed_text;

pub(super) struct AddressBook<'a> {
    root: &'a Root,
    /// The full name of the channel that a name means in a schema.
    channels: HashMap<(&'a str, &'a str), Option<Rc<str>>>,
}

/// The way to one device, or as much of it as there is.
#[derive(Clone, Default)]
pub(super) struct Route<'a> {
    device: Option<&'a str>,
    channel: Option<Rc<str>>,
    address: Option<&'a str>,
    locale: Option<&'a str>,
    pub zone: Option<&'a str>,
    /// Why nothing can go this way.
    pub missing: Option<&'static str>,
    /// Why nothing may for now.
    pub disabled: Option<&'static str>,
}

impl<'a> AddressBook<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self { root, channels: HashMap::new() }
    }

    /// The way to each device that a notification is for. There is always at least one.
    pub fn routes(
        &mut self,
        notification: &'a Definition,
        subscriber: Option<&str>,
        device: Option<&str>,
    ) -> SmallVec<[Route<'a>; 1]> {
        let lacking = |cause, route| smallvec![Route { missing: Some(cause), ..route }];
        let Some(id) = subscriber else { return lacking("the notification names no subscriber", Route::default()) };
        let Some(subscriber) = self.root.system_row(SUBSCRIBERS, [id.into()]) else {
            return lacking("the subscriber is unknown", Route::default());
        };
        let ([_, locale, zone], is_enabled) = read(subscriber);
        let disabled = (!is_enabled).then_some("the subscriber is disabled");
        let (root, route) = (self.root, Route { locale, zone, disabled, ..Route::default() });
        let mut extend = |device| self.extend(&route, device, &notification.schema);
        let routes: SmallVec<_> = match device {
            Some(name) => root.system_row(DEVICES, [id.into(), name.into()]).into_iter().map(&mut extend).collect(),
            None => root.system_rows(DEVICES, id.into()).map(extend).collect(),
        };
        match device {
            _ if !routes.is_empty() => routes,
            Some(_) => lacking("the device is unknown", route),
            None => lacking("the subscriber has no devices", route),
        }
    }

    fn extend(&mut self, to_subscriber: &Route<'a>, device: &'a Row, schema: &'a str) -> Route<'a> {
        let ([_, device, name, address], is_enabled) = read(device);
        let (name, catalog) = (name.unwrap_or_default(), &self.root.catalog);
        let find = || Some(catalog.channel(schema, name)?.full_name().into());
        let channel = self.channels.entry((schema, name)).or_insert_with(find).clone();
        Route {
            missing: channel.is_none().then_some("the device's channel does not exist"),
            disabled: to_subscriber.disabled.or((!is_enabled).then_some("the device is disabled")),
            channel: channel.or_else(|| Some(name.into())),
            device,
            address,
            ..*to_subscriber
        }
    }
}

impl Route<'_> {
    /// Why nothing can be sent this way now.
    pub fn fault(&self) -> Option<&'static str> {
        self.missing.or(self.disabled)
    }

    pub fn address<'d>(&'d self, delivery: Delivery<'d>) -> Delivery<'d> {
        Delivery {
            device: self.device.or(delivery.device),
            channel: self.channel.as_deref(),
            address: self.address,
            locale: delivery.locale.or(self.locale),
            ..delivery
        }
    }

    pub fn is_open_to(&self, delivery: &Delivery<'_>) -> bool {
        self.fault().is_none() && (self.channel.as_deref(), self.address) == (delivery.channel, delivery.address)
    }
}

/// A row of either table is some texts, and then `enabled`.
fn read<const N: usize>(row: &Row) -> ([Option<&str>; N], bool) {
    let mut values = row::values(row);
    (std::array::from_fn(|_| values.next().and_then(borrowed_text)), values.next() == Some(Value::Bool(true)))
}
