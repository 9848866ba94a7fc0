use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::types::ErrorKind;

fn plan() -> impl Strategy<Value = Plan> {
    let texture = (select(Format::ALL), 1..300u32, 1..300u32, 1..4u32, any::<bool>()).prop_map(
        |(format, width, height, layers, mips)| {
            let desc = ImageDesc::new(Target::Texture2DArray, [width, height, layers], format);
            desc.with_levels(if mips { desc.most_levels() } else { 1 })
        },
    );
    let objects = (prop::collection::vec(texture, 1..=16), prop::collection::vec(1..1usize << 20, 0..=16));
    (objects, select(&DELIVERIES[..]), 3..=MOST_SLOTS).prop_map(|((textures, buffers), (_, delivery), depth)| {
        let contents = textures.into_iter().fold(Contents::new(), Contents::texture);
        Plan { contents: buffers.into_iter().fold(contents, Contents::buffer::<u8>), delivery, depth }
    })
}

fn message() -> impl Strategy<Value = Message> {
    let hello = (any::<bool>(), any::<(Uuid, Uuid)>(), 0..=MOST_PAYLOAD_BYTES, prop::option::weighted(0.9, plan()))
        .prop_map(|(is_gl, uuids, payload_bytes, plan)| Message::Hello(Hello { is_gl, uuids, payload_bytes, plan }));
    prop_oneof![
        6 => hello,
        1 => select(&ROUTES[..]).prop_map(|(_, route)| Message::Ask(route)),
        1 => "[ -~é×]{0,200}".prop_map(Message::Decline),
        1 => "[ -~é×]{0,200}".prop_map(Message::GiveUp),
        1 => prop::collection::vec(any::<u64>(), 0..=MOST_OBJECTS).prop_map(Message::Slot),
        1 => select(vec![Message::SharedSlots, Message::Accept]),
    ]
}

/// Whatever the parser lets through keeps the limits that the rest relies on.
fn assert_refused_or_within_limits(bytes: &[u8]) {
    match Message::parse(bytes) {
        Err(error) => assert!(matches!(error.kind(), ErrorKind::Disconnected | ErrorKind::Unsupported), "{error:?}"),
        Ok(Message::Hello(Hello { payload_bytes, plan: Some(Plan { contents, depth, .. }), .. })) => {
            let sizes: Vec<_> = contents.shapes().iter().map(|shape| shape.bytes()).collect();
            assert!(payload_bytes <= 256 && (2..=16).contains(&depth) && (1..=32).contains(&sizes.len()));
            assert!(!sizes.contains(&0) && sizes.iter().sum::<usize>() * depth <= 8 << 30);
        }
        Ok(Message::Decline(text) | Message::GiveUp(text)) => assert!(!text.contains(char::is_control)),
        Ok(message) => assert_eq!((message.encode(), message.descriptors() <= 33), (bytes.to_vec(), true)),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_message_fits_and_is_parsed_as_it_was_sent(message in message()) {
        let bytes = message.encode();
        prop_assert!(bytes.len() <= MOST_MESSAGE_BYTES);
        prop_assert_eq!(Message::parse(&bytes).unwrap(), message);
    }

    #[test]
    fn damaged_message_is_refused_or_within_the_limits(
        message in message(),
        changes in prop::collection::vec((any::<Index>(), any::<u64>(), 0..=64u32), 1..4),
        cut in prop::option::weighted(0.3, any::<Index>()),
    ) {
        let mut bytes = message.encode();
        for (record, word, shift) in changes {
            let (words, _) = bytes.as_chunks_mut();
            *record.get_mut(words) = word.checked_shr(shift).unwrap_or(u64::MAX).to_le_bytes();
        }
        bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        assert_refused_or_within_limits(&bytes);
    }

    #[test]
    fn noise_is_refused_or_within_the_limits(tag in 0..8u64, noise in prop::collection::vec(any::<u8>(), 0..400)) {
        assert_refused_or_within_limits(&[&tag.to_le_bytes()[..], &noise].concat());
    }
}

/// Programs that were built with different releases must understand each other.
#[test]
fn hello_has_the_words_of_version_1() {
    let contents = Contents::new().texture(ImageDesc::new_2d(640, 480, Format::Rgba8)).buffer::<u32>(5);
    let plan = Some(Plan { contents, delivery: Delivery::Latest, depth: 3 });
    let mut gpu = [0; 16];
    (gpu[0], gpu[8]) = (7, 9);
    let hello = Hello { is_gl: true, uuids: (gpu, [0; 16]), payload_bytes: 8, plan };
    let words = [0x0065_7261_6873_6c67, 1, 1, 8, 7, 9, 0, 0, 2, 3, 1, 0x0DE1, 0x8058, 640, 480, 1, 1, 20];
    assert_eq!(hello.words(), words);
}

#[test]
fn later_version_is_named_whatever_follows() {
    let error = Message::parse([MAGIC, 2, u64::MAX].map(u64::to_le_bytes).as_flattened()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("version 2"), "{error}");
}
