//! Which addresses are on the public Internet, after IANA's registries of special-purpose addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Each with the length of its prefix.
const SPECIAL_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),       // this network
    ([10, 0, 0, 0], 8),      // private
    ([100, 64, 0, 0], 10),   // carrier-grade NAT
    ([127, 0, 0, 0], 8),     // loopback
    ([169, 254, 0, 0], 16),  // link-local
    ([172, 16, 0, 0], 12),   // private
    ([192, 0, 0, 0], 24),    // protocol assignments
    ([192, 0, 2, 0], 24),    // documentation
    ([192, 88, 99, 0], 24),  // 6to4 relays
    ([192, 168, 0, 0], 16),  // private
    ([198, 18, 0, 0], 15),   // benchmarking
    ([198, 51, 100, 0], 24), // documentation
    ([203, 0, 113, 0], 24),  // documentation
    ([224, 0, 0, 0], 3),     // multicast, reserved and broadcast
];

pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    SPECIAL_V4.iter().all(|&(start, prefix)| (address.to_bits() ^ u32::from_be_bytes(start)).leading_zeros() < prefix)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            embedded(high, low)
        }
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        // So does an ISATAP address, under any prefix.
        [0x2000..0x4000, _, _, _, 0 | 0x200, 0x5efe, high, low] => embedded(high, low),
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use url::{Host, Url};

    /// Only reads the text: nothing is resolved or connected to.
    fn is_public(host: &str) -> bool {
        match Url::parse(&format!("http://{host}/")).unwrap().host().unwrap() {
            Host::Ipv4(address) => super::is_public(address.into()),
            Host::Ipv6(address) => super::is_public(address.into()),
            Host::Domain(name) => panic!("{name} is not an address"),
        }
    }

    #[test]
    fn special_ranges_are_not_public_in_any_form() {
        let hosts = "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255
            169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.0.0
            192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
            0 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 127.0.0.1. %31%32%37.0.0.1 １２７。０。０。１ 8.8.8.8@10.0.0.1
            [::] [::1] [::127.0.0.1] [::ffff:127.0.0.1] [::ffff:a00:1] [::ffff:0:a00:1] [64:ff9b::10.0.0.1]
            [64:ff9b:1::1] [2002:7f00:1::] [2002:c0a8:101::1] [2001::1] [2001:1ff::1] [2001:db8::1] [3fff::1] [100::1]
            [fc00::1] [fdff::1] [fe80::1] [fec0::1] [ff02::1] [2600::5efe:10.0.0.1] [2600::200:5efe:127.0.0.1]";
        hosts.split_whitespace().for_each(|host| assert!(!is_public(host), "{host}"));
    }

    #[test]
    fn their_neighbours_are() {
        let hosts =
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255
            169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0
            223.255.255.255 [::ffff:11.0.0.0] [64:ff9b::11.0.0.0] [2002:b00::] [2001:200::1] [2600::1]";
        hosts.split_whitespace().for_each(|host| assert!(is_public(host), "{host}"));
    }
}
