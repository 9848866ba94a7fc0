//! What tests call to inspect and to sabotage the driver. The README describes each function.

use std::ffi::c_char;

use crate::abi::{In, Out};
use crate::counted::{KINDS, counter_of};
use crate::driver::{enter, with_state};
use crate::fault::{Code, INVALID_HANDLE, INVALID_VALUE, SUCCESS, take_violations, violation};
use crate::objects::Handle;
use crate::queue::Work;

fn optional(text: &In<c_char>) -> Option<String> {
    text.text().ok().map(String::from)
}

/// Logs a violation, and gives a number that no count can be.
fn not_counted(control: &str, name: &str) -> u64 {
    violation!(INVALID_VALUE, "{name:?} is not counted").report(control);
    u64::MAX
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_live(kind: In<c_char>) -> u64 {
    let kind = optional(&kind);
    with_state(|state| {
        if kind.as_deref() == Some("stuck-gl-wait") {
            return state.semaphores.iter().filter(|semaphore| semaphore.is_stuck()).count() as u64;
        }
        if let Some(unknown) = kind.as_deref().filter(|kind| !KINDS.contains(kind)) {
            return not_counted("glshare_test_live", unknown);
        }
        let live = state.objects.iter().filter(|object| !object.lent && !state.is_dead_share_group(object.owner));
        live.filter(|object| kind.as_deref().is_none_or(|kind| kind == object.kind)).count() as u64
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_calls(function: In<c_char>) -> u64 {
    let Some(function) = optional(&function) else { return with_state(|state| state.fallible_calls) };
    match counter_of(&function) {
        Some(name) => with_state(|state| state.calls.get(name).copied().unwrap_or(0)),
        None => not_counted("glshare_test_calls", &function),
    }
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_take_violations(out: Out<u8>, capacity: usize) -> usize {
    let text = take_violations().concat();
    if out.set_text(&text, capacity).is_ok() { text.len().min(capacity.saturating_sub(1)) } else { 0 }
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_fail_after(calls: u64, code: Code) {
    with_state(|state| state.failure = (code != SUCCESS).then(|| (state.fallible_calls.saturating_add(calls), code)));
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_failure_pending() -> i32 {
    with_state(|state| state.failure.is_some().into())
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_hold(stream: Handle, held: i32) {
    enter("glshare_test_hold", |d| {
        // A destroyed stream keeps its queue while that has work, and can still be let go.
        let queue = if d.queues.contains_key(&stream) { stream } else { d.queue(stream)? };
        d.queues.get_mut(&queue).ok_or(INVALID_HANDLE)?.held = held != 0;
        if held != 0 {
            // An idle stream must look busy too.
            d.submit(queue, Work::default());
        }
        d.wake_blocked_calls();
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_drop_waits(on: i32) {
    with_state(|state| state.drop_waits = on != 0);
}
