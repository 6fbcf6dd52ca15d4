//! A response body through the framer, the decoder and the guard, whole and in pieces.
#![no_main]

use holdfast::protocol::{Decoder, SseFramer};
use holdfast::stream_resilience::{Guard, Policy, Verdict};
use holdfast::{Cause, Chunk, Failure, Reply};

fn feed(guard: &mut Guard, body: &[u8], size: usize) -> Result<(), Failure> {
    let (mut framer, mut decoder) = (SseFramer::default(), Decoder::default());
    for piece in body.chunks(size) {
        framer.handle_bytes(piece.to_vec().into());
        while let Some(event) = framer.poll_event()? {
            decoder.handle_event(event)?;
            while let Some(chunk) = decoder.poll_chunk() {
                if !matches!(guard.handle_chunk(chunk), Verdict::Pass) {
                    return Ok(());
                }
            }
        }
    }
    Err(Cause::Cut.into())
}

fn read(body: &[u8], size: usize) -> (String, usize, &'static str) {
    let mut guard = Guard::new(Policy { max_retries: 0, ..Policy::default() });
    if let Err(failure) = feed(&mut guard, body, size) {
        guard.handle_failure(failure);
    }
    let chunks: Vec<_> = std::iter::from_fn(|| guard.poll_chunk()).collect();
    let finish = chunks.iter().position(|chunk| matches!(chunk, Chunk::Finish(_)));
    assert_eq!(finish, Some(chunks.len() - 1), "a turn ends in exactly one finish");
    let mut reply = Reply::default();
    reply.extend(chunks);
    let calls = reply.finish.tool_calls().count();
    assert!(calls == 0 || reply.finish.reason.is_success());
    (reply.text, calls, reply.finish.reason.as_str())
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    assert_eq!(read(body, usize::MAX), read(body, 1 + body.len() % 97));
});
