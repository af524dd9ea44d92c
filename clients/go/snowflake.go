package fahao

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// The wall clock is read at least once in this many IDs.
	largestSlice = 65_536
	// So many IDs from one span make a timer cheaper than reading the clock for each.
	busy = 200
	// A definition with several workers asks for true stamps. This much lead only covers the coarseness of a sleep.
	severalWorkersDriftUs = 4000
	// The least time between extensions. One is due again at once if this clock leads the node's.
	extensionPauseMs = 100
)

// snowflake is the reserve of a snowflake: a window on one worker number, which is extended ahead of need.
type snowflake struct {
	stamper
	terms     *terms
	dispenser *dispenser
	timeline  *timeline
	startedUs int64
	wasBusy   bool
	// The stamped and the elapsed time at the start of a window that opened ahead of the clock.
	leadUs, leadAtUs int64
}

func newSnowflake(t *terms, d *dispenser, c clock) *snowflake {
	return &snowflake{
		stamper: stamper{
			layout:      t.Snowflake,
			place:       place{tick: -1, sequence: t.Snowflake.sequences()},
			marks:       map[int64]int64{},
			randomBelow: rand.Int64N,
		},
		terms:     t,
		dispenser: d,
		timeline:  newTimeline(c, *t.NowMs),
		startedUs: c.elapsed(),
		leadUs:    math.MinInt64,
	}
}

// moment gives the time to stamp, and the latest that may be stamped when ticks are full.
func (s *snowflake) moment() (stampUs, reachUs int64) {
	s.timeline.advance()
	driftUs := int64(s.layout.MaxDriftMs) * 1000
	if s.layout.MaxWorkers > 1 {
		driftUs = min(driftUs, severalWorkersDriftUs)
	}
	// A lead shrinks at half speed, like a wall clock that went back.
	ledUs := s.leadUs + (s.timeline.elapsedUs-s.leadAtUs)/2
	return max(s.timeline.nowUs, ledUs), max(s.timeline.nowUs+driftUs, ledUs)
}

func (s *snowflake) closeDispenser() {
	drawn, rest := s.dispenser.close()
	s.wasBusy = drawn >= busy
	s.place.sequence -= rest.count
}

// take gives what the windows and the clock allow.
func (s *snowflake) take(ids []int64, missing int64) ([]int64, time.Duration, error) {
	s.closeDispenser()
	l := s.layout
	stampUs, reachUs := s.moment()
	if stampUs < l.startUs(0) {
		return ids, 0, ErrUnavailable.with("the time is before the generator's epoch: check this machine's clock")
	}
	now := l.tickAt(stampUs)
	for {
		next, ok := s.find(now)
		switch {
		case next.tick > int64(l.LastTick):
			return ids, 0, ErrExhausted.with("the layout has run out of time: make a successor whose IDs cannot equal " +
				"its own. Another epoch, tick or layout alone would repeat them")
		case !ok:
			return ids, 0, nil
		case next.tick > max(l.tickAt(reachUs), s.place.tick):
			return ids, time.Duration(min(l.startUs(next.tick)-reachUs, 1e6)) * time.Microsecond, nil
		}
		rest := l.restOf(next)
		taken := rest.take(missing)
		ids, missing, s.place = taken.appendTo(ids), missing-taken.count, next
		s.place.sequence += taken.count
		if missing == 0 {
			slice := rest.take(largestSlice)
			s.place.sequence += slice.count
			s.dispenser.open(slice, s.timeline.elapsedUs+l.startUs(next.tick+1)-stampUs)
			if s.wasBusy {
				s.dispenser.setAlarm()
			}
			return ids, 0, nil
		}
	}
}

// follow makes later IDs exceed one that a node issued, unless that node's clock is far ahead.
func (s *snowflake) follow(id int64) {
	s.closeDispenser()
	_, reachUs := s.moment()
	if tick := s.layout.tickOf(id); tick <= s.layout.tickAt(reachUs+leapUs) {
		s.skip(tick)
		s.leadTo(tick+1, reachUs)
	}
}

// leadTo lets a tick be stamped now, so that callers need not wait for the clock.
func (s *snowflake) leadTo(tick, reachUs int64) {
	if startUs := s.layout.startUs(tick); startUs > reachUs {
		s.leadUs, s.leadAtUs = startUs, s.timeline.elapsedUs
	}
}

// upcoming is the next tick that could be begun.
func (s *snowflake) upcoming() int64 {
	stampUs, _ := s.moment()
	return max(s.layout.tickAt(stampUs), s.nextTick())
}

func (s *snowflake) isReady() bool {
	_, ok := s.find(s.upcoming())
	return ok
}

// isLow is false, since windows fall due by the clock and not by use.
func (s *snowflake) isLow() bool { return false }

// renewable is the window that has not been lost, if there is one.
func (s *snowflake) renewable() *window {
	if index := slices.IndexFunc(s.held, func(w *window) bool { return !w.isLost }); index >= 0 {
		return s.held[index]
	}
	return nil
}

func (s *snowflake) plan() (*reservation, time.Duration) {
	now, own := s.upcoming(), s.renewable()
	length := s.terms.horizon(time.Duration(s.timeline.elapsedUs-s.startedUs) * time.Microsecond)
	if now > int64(s.layout.LastTick) {
		return nil, time.Hour
	}
	for _, w := range s.held {
		if w.isLost && (own != nil || w.until <= now) {
			s.closeDispenser()
			return s.release(w), 0
		}
	}
	// A node counts the length from its own time, which a burst or a lead may have left behind.
	lengthMs := length.Milliseconds() + max(s.layout.startUs(now)-s.timeline.nowUs, 0)/1000
	if own == nil {
		return &reservation{Action: claim, LengthMs: lengthMs}, 0
	}
	// It is extended with a fifth gone, so that an outage finds most of it left.
	due := min(now+length.Milliseconds()*4/5/int64(s.layout.TickMs), int64(s.layout.LastTick))
	if own.until <= due && own.extendFrom <= now {
		return &reservation{Action: extend, Worker: &own.worker, Receipt: own.receipt, LengthMs: lengthMs}, 0
	}
	return nil, length / 20
}

func (s *snowflake) accept(asked *reservation, g *grant) (err error) {
	switch asked.Action {
	case claim:
		err = s.acceptClaim(g)
	case extend:
		isExtended := func(w *window) bool { return w.worker == *asked.Worker && w.receipt == asked.Receipt }
		err = s.acceptExtension(s.held[slices.IndexFunc(s.held, isExtended)], g)
	}
	if err == nil {
		s.timeline.hear(*g.NowMs)
	}
	return err
}

func (s *snowflake) readWindow(g *grant) (*window, error) {
	if g.Lost || g.Worker == nil || g.From == nil || g.Receipt == nil {
		return nil, malformed("it holds no window")
	}
	// The pool can be edited, so only the layout is held against the number.
	if *g.Worker>>s.layout.workerBits() != 0 || *g.From >= g.Until || g.Until-1 > s.layout.LastTick {
		return nil, malformed("its window does not fit the layout")
	}
	return &window{worker: int64(*g.Worker), from: int64(*g.From), until: int64(g.Until), receipt: *g.Receipt}, nil
}

func (s *snowflake) acceptClaim(g *grant) error {
	w, err := s.readWindow(g)
	if err != nil {
		return err
	}
	if err := s.raiseMark(w.worker, w.from, w.until); err != nil {
		return err
	}
	if s.renewable() == nil {
		s.timeline.hear(*g.NowMs)
		_, reachUs := s.moment()
		s.leadTo(w.from, reachUs)
	}
	s.add(w)
	return nil
}

func (s *snowflake) acceptExtension(w *window, g *grant) error {
	if g.Lost {
		w.isLost = true
		return nil
	}
	longer, err := s.readWindow(g)
	if err != nil {
		return err
	}
	if longer.worker != w.worker || longer.receipt != w.receipt || longer.until < w.until {
		return malformed("it does not extend the window that is held")
	}
	if err := s.raiseMark(w.worker, w.until, longer.until); err != nil {
		return err
	}
	now := s.upcoming()
	w.until, w.extendFrom = longer.until, now+1+max((longer.until-now)/10, extensionPauseMs/int64(s.layout.TickMs))
	return nil
}

func (s *snowflake) drain() (giveBacks []*reservation) {
	s.closeDispenser()
	for len(s.held) > 0 {
		giveBacks = append(giveBacks, s.release(s.held[0]))
	}
	return giveBacks
}
