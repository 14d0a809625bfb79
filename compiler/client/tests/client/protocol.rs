use std::os::unix::net::UnixStream;

use gantry_compiler::protocol::{self, Reply, Request};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{bytes, products, seeded};

fn framed(payload: &[u8]) -> Vec<u8> {
    let (sender, mut receiver) = UnixStream::pair().unwrap();
    protocol::send_frame(&sender, payload).unwrap();
    drop(sender);
    let mut frame = Vec::new();
    std::io::Read::read_to_end(&mut receiver, &mut frame).unwrap();
    frame
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_frame_arrives_whole_or_not_at_all(payload in bytes(100), place: Index, flip in 1..=255u8) {
        let mut frame = framed(&payload);
        prop_assert_eq!(protocol::receive_frame(&frame[..]).unwrap(), &payload[..]);
        prop_assert!(protocol::receive_frame(&frame[..place.index(frame.len())]).is_err());
        frame[place.index(12)] ^= flip;
        prop_assert!(protocol::receive_frame(&frame[..]).ok() != Some(payload));
    }

    #[test]
    fn a_reply_round_trips_and_a_cut_one_is_refused(product in products(), place: Index) {
        let reply = Reply { result: Ok(product), dependencies: Some(Vec::new()) };
        let encoded = protocol::encode(&reply);
        prop_assert_eq!(protocol::decode::<Reply>(&encoded).unwrap(), reply);
        prop_assert!(protocol::decode::<Reply>(&encoded[..place.index(encoded.len())]).is_err());
    }

    #[test]
    fn noise_is_no_request(job in 0..6u8, noise in bytes(200)) {
        prop_assert!(protocol::decode::<Request>(&[vec![job], noise].concat()).is_err());
    }
}
