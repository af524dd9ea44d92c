package fahao

import "time"

// A clock is a machine's two clocks, in microseconds.
type clock struct {
	// wall is Unix time as the machine believes it. It may step either way.
	wall func() int64
	// elapsed never goes back.
	elapsed func() int64
	// after calls ring once so much time has elapsed.
	after func(us int64, ring func())
}

var (
	started     = time.Now()
	systemClock = clock{
		wall:    func() int64 { return time.Now().UnixMicro() },
		elapsed: func() int64 { return time.Since(started).Microseconds() },
		after:   func(us int64, ring func()) { time.AfterFunc(time.Duration(us)*time.Microsecond, ring) },
	}
)

const (
	// A disagreement beyond this is a wrong clock, not skew.
	leapUs = 10_000_000
	// How long a leap must hold to be followed with no witness, and how long a witness's word counts.
	steadyUs = 300_000_000
	// The smallest change of the wall clock that counts as a step.
	stepUs = 100_000
)

// A timeline is the time that is stamped. It follows the wall clock, never goes back, and does not believe a leap
// that a node's time contradicts. Timestamps come from here. Uniqueness does not.
type timeline struct {
	clock
	nowUs, elapsedUs int64
	// Other clocks are kept as their lead over elapsed time, which stays put until they step.
	wallLead, wallSteadySince int64
	witnessLead, heardAt      int64
}

func newTimeline(c clock, witnessMs number) *timeline {
	t := &timeline{clock: c, nowUs: c.wall(), elapsedUs: c.elapsed()}
	t.wallLead, t.wallSteadySince = t.nowUs-t.elapsedUs, t.elapsedUs
	t.hear(witnessMs)
	if !t.witnessAgrees() {
		t.nowUs = t.elapsedUs + t.witnessLead
	}
	return t
}

// hear notes what a node says the time is.
func (t *timeline) hear(witnessMs number) {
	t.heardAt = t.elapsed()
	t.witnessLead = int64(witnessMs)*1000 - t.heardAt
}

func (t *timeline) witnessAgrees() bool { return abs(t.wallLead-t.witnessLead) <= leapUs }

// advance reads both clocks into nowUs and elapsedUs.
func (t *timeline) advance() {
	wallUs, passed := t.wall(), max(t.elapsed()-t.elapsedUs, 0)
	t.elapsedUs += passed
	if abs(wallUs-t.elapsedUs-t.wallLead) >= stepUs {
		t.wallSteadySince = t.elapsedUs
	}
	t.wallLead = wallUs - t.elapsedUs

	gap := wallUs - (t.nowUs + passed)
	believed := gap < 0 || t.elapsedUs-t.wallSteadySince >= steadyUs
	if t.elapsedUs-t.heardAt < steadyUs {
		believed = t.witnessAgrees()
	}
	if believed || abs(gap) <= leapUs {
		// Half speed lets a wall clock that went back catch up, while IDs keep rising.
		t.nowUs = max(wallUs, t.nowUs+passed/2)
	} else {
		t.nowUs += passed
	}
}

func abs(n int64) int64 { return max(n, -n) }
