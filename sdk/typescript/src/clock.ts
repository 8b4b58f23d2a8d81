// A clock that never runs backwards, and that goes on while the machine is suspended. performance.now stands still during
// a suspension, and Date.now can be set back. This clock is the first, plus every forward jump of the second.

/** How far the two clocks may drift apart before it counts as a jump. */
const toleranceMs = 5;

/** The wall clock's offset since its last jump. */
let offset = Date.now() - performance.now();
let skipped = 0;

/** How far this clock is ahead of performance.now. */
export function skippedMs(): number {
  // The process can be paused between two readings, so they give only bounds on the offset.
  const [before, wall, after] = [performance.now(), Date.now(), performance.now()];
  const [least, most] = [wall - after, wall - before];
  if (least > offset + toleranceMs) {
    skipped += least - offset;
    offset = least;
  } else if (most < offset - toleranceMs) {
    offset = most;
  }
  return skipped;
}

export function now(): number {
  return skippedMs() + performance.now();
}
