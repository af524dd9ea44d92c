package fahao

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"
)

// A reserve holds one generator's grants and decides its IDs. It has no lock, goroutine or network of its own.
type reserve interface {
	// take appends IDs, and opens the dispenser for those that follow. If it leaves some missing, it says how long to
	// wait for the clock, or zero if it needs a grant.
	take(ids []int64, missing int64) ([]int64, time.Duration, error)
	// isReady reports whether it holds anything to issue.
	isReady() bool
	// isLow reports whether what was taken calls for more.
	isLow() bool
	// plan gives the next request, or else how long to rest.
	plan() (*reservation, time.Duration)
	// accept adds the reply to a request, unless that is malformed or overlaps an earlier one.
	accept(*reservation, *grant) error
	// closeDispenser takes back what nobody has drawn.
	closeDispenser()
	// drain empties it, and gives the requests that return what is unused.
	drain() []*reservation
}

// errAskNode says that a snowflake has no window and cannot get one, though a node may have IDs.
var errAskNode = errors.New("no worker number")

// The longest that an unattended refill waits after failures.
const longestRefillPause = 5 * time.Second

// An issuer serves a reserve to callers, and runs the goroutine that keeps it supplied.
type issuer struct {
	name  string
	route *route
	// wake asks the refill goroutine for a round.
	wake chan struct{}

	mu      sync.Mutex
	reserve reserve
	// refusal is why it has stopped for good.
	refusal error
	// failure is how the last round ended, and roundEnded is closed when the next does.
	failure    error
	roundEnded chan struct{}
	// These are set once the refill goroutine has started.
	cancelRefill context.CancelFunc
	refillEnded  chan struct{}
}

func newIssuer(name string, route *route, reserve reserve) *issuer {
	return &issuer{name: name, route: route, reserve: reserve, wake: make(chan struct{}, 1), roundEnded: make(chan struct{})}
}

// fill appends IDs up to the capacity of ids. With no room, it only waits for a grant.
func (i *issuer) fill(ctx context.Context, ids []int64) ([]int64, error) {
	var deadline time.Time
	for hasWaited := false; ; hasWaited = true {
		ready, err := i.attempt(&ids, hasWaited)
		if ready == nil {
			return ids, err
		}
		if !hasWaited {
			deadline = time.Now().Add(i.route.timeout)
		}
		if err := i.route.await(ctx, deadline, ready); err != nil {
			return nil, err
		}
	}
}

// attempt takes what there is. If that is not all and more may come, it gives a channel to wait on.
func (i *issuer) attempt(ids *[]int64, hasWaited bool) (<-chan struct{}, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.refusal != nil {
		return nil, i.refusal
	}
	var pause time.Duration
	var err error
	if missing := cap(*ids) - len(*ids); missing > 0 {
		*ids, pause, err = i.reserve.take(*ids, int64(missing))
	}
	_, isSnowflake := i.reserve.(*snowflake)
	switch {
	case err != nil:
		return nil, err
	case len(*ids) == cap(*ids) && (len(*ids) > 0 || i.reserve.isReady()):
		// After a failure the refill goroutine sets its own pace, unless a caller is waiting.
		if i.failure == nil && i.reserve.isLow() {
			i.askForRound()
		}
		return nil, nil
	case pause > 0:
		passed := make(chan struct{})
		time.AfterFunc(pause, func() { close(passed) })
		return passed, nil
	case hasWaited && i.failure != nil && (!IsRetryable(i.failure) || errors.Is(i.failure, errMalformed)):
		return nil, i.failure
	case isSnowflake && IsRetryable(i.failure) && !errors.Is(i.failure, errMalformed):
		return nil, errAskNode
	}
	i.askForRound()
	return i.roundEnded, nil
}

// askForRound starts the refill goroutine the first time, so that an unused generator reserves nothing.
func (i *issuer) askForRound() {
	if i.refillEnded == nil {
		ctx, cancel := context.WithCancel(context.Background())
		i.cancelRefill, i.refillEnded = cancel, make(chan struct{})
		go i.refill(ctx)
	}
	select {
	case i.wake <- struct{}{}:
	default:
	}
}

func (i *issuer) refill(ctx context.Context) {
	defer close(i.refillEnded)
	for pause := shortestPause; ; {
		i.mu.Lock()
		if i.refusal != nil {
			i.mu.Unlock()
			return
		}
		request, rest := i.reserve.plan()
		i.mu.Unlock()
		var err error
		if request != nil {
			err = i.send(ctx, request)
		}
		i.endRound(err)
		// Even with callers waiting, a node that grants too little must not be asked without a break.
		least := time.Millisecond
		if err != nil {
			least, rest, pause = shortestPause, pause, min(2*pause, longestRefillPause)
		} else {
			pause = shortestPause
		}
		time.Sleep(least)
		select {
		case <-i.wake:
		case <-time.After(rest):
		case <-i.route.life.Done():
			return
		}
	}
}

func (i *issuer) endRound(err error) {
	i.mu.Lock()
	isNews := err != nil && i.failure == nil && i.refusal == nil
	if i.failure = err; errors.Is(err, errOverlap) && i.refusal == nil {
		// Nothing is given back to a store that has lost track.
		i.refusal = err
		i.reserve.drain()
	}
	close(i.roundEnded)
	i.roundEnded = make(chan struct{})
	i.mu.Unlock()
	if isNews {
		i.route.log.Warn("cannot reserve IDs", "generator", i.name, "error", err)
	}
}

// send persists only for a range. A snowflake that cannot get a window must learn so soon, to ask for IDs instead.
func (i *issuer) send(ctx context.Context, request *reservation) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	read := func(body []byte) error {
		granted, err := readGrant(body)
		if err != nil || request.Action == giveBack {
			return err
		}
		i.mu.Lock()
		defer i.mu.Unlock()
		return i.reserve.accept(request, granted)
	}
	oneRound := request.Action != ""
	return i.route.send(ctx, call{post: true, path: reservePath(i.name), body: body, oneRound: oneRound, read: read})
}

// follow makes a snowflake's later IDs exceed one that a node issued in its place.
func (i *issuer) follow(id int64) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.reserve.(*snowflake).follow(id)
}

// close stops issuing, and gives back what is unused. The client's life must have ended.
func (i *issuer) close() (err error) {
	i.mu.Lock()
	i.refusal = ErrClosed
	i.reserve.closeDispenser()
	cancelRefill, refillEnded := i.cancelRefill, i.refillEnded
	i.mu.Unlock()
	if refillEnded == nil {
		return nil
	}
	// A request that is under way may finish, so that what it is granted goes back too.
	timer := time.AfterFunc(i.route.nodeTimeout, cancelRefill)
	<-refillEnded
	timer.Stop()
	cancelRefill()

	i.mu.Lock()
	giveBacks := i.reserve.drain()
	i.mu.Unlock()
	for _, request := range giveBacks {
		err = errors.Join(err, i.send(context.Background(), request))
	}
	return err
}
