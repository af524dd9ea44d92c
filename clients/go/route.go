package fahao

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// The pause after every node has failed once, and the longest that it grows to.
const shortestPause, longestPause = 20 * time.Millisecond, time.Second

// A call is a request that is safe to send twice.
type call struct {
	post           bool
	path           string
	body           []byte
	idempotencyKey string
	// read takes the body of a success. Without it, any answer will do.
	read func(body []byte) error
	// oneRound tries each node once.
	oneRound bool
	// isMerged gives up at a refusal of the rate, which its callers may each be within.
	isMerged bool
}

// A route sends one generator's calls, with failover and back-off. Each generator has its own, since a strict or
// dense one is served by only one site.
type route struct {
	*Client
	// current is the node to try first. It stays until it fails.
	current atomic.Int64
	// trouble is why calls are being retried, for callers who give up meanwhile.
	trouble atomic.Pointer[Error]
}

func (c *Client) newRoute() *route {
	r := &route{Client: c}
	// Clients start at different nodes, so that they share the load.
	r.current.Store(rand.Int64N(int64(len(c.nodes))))
	return r
}

// send tries the nodes in turn, until a reply is accepted, an error comes that no retry can cure, or time is up.
func (r *route) send(ctx context.Context, c call) error {
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	failures := make([]*Error, len(r.nodes))
	pause, nodeTimeout := shortestPause, r.nodeTimeout
	for {
		again, err := r.round(limited, c, nodeTimeout, failures)
		if !again || c.oneRound && limited.Err() == nil {
			return err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
			pause, nodeTimeout = min(2*pause, longestPause), min(2*nodeTimeout, r.timeout)
		case <-limited.Done():
			return r.gaveUp(ctx)
		}
	}
}

// round tries each node once, and says whether to try again.
func (r *route) round(ctx context.Context, c call, nodeTimeout time.Duration, failures []*Error) (bool, error) {
	var notFound error
	mayReturn := false
	count, first := int64(len(r.nodes)), r.current.Load()
	for i := range count {
		index := (first + i) % count
		attempt, cancel := context.WithTimeout(ctx, nodeTimeout)
		err := r.nodes[index].send(attempt, c)
		cancel()
		var failure *Error
		switch {
		case !errors.As(err, &failure):
			r.trouble.Store(nil)
			return false, err
		case failure.Is(ErrRateLimited):
			r.trouble.Store(failure)
			// A merged request may be too large for the rate, and is then split. But an earlier try that failed may
			// have been served, and only a retry under the same key gets its numbers.
			isInDoubt := slices.ContainsFunc(failures, func(earlier *Error) bool { return earlier != nil })
			return !c.isMerged || isInDoubt, err
		case failure.Is(ErrNotFound):
			// Another site may have it.
			notFound = err
		case !failure.Is(ErrUnavailable):
			return false, err
		case ctx.Err() != nil:
			// An attempt that was cut short says nothing against its node.
			return true, err
		default:
			mayReturn = true
		}
		failures[index] = failure
		r.trouble.Store(r.summary(failures))
		r.current.CompareAndSwap(index, (index+1)%count)
	}
	if notFound != nil && (c.oneRound || !mayReturn) {
		return false, notFound
	}
	return true, r.summary(failures)
}

func (r *route) summary(failures []*Error) *Error {
	var words []string
	var causes []error
	for index, failure := range failures {
		if failure != nil {
			words = append(words, r.nodes[index].address+": "+failure.Detail)
			causes = append(causes, failure.cause)
		}
	}
	return ErrUnavailable.with("no node could serve. %s", strings.Join(words, ". ")).causedBy(errors.Join(causes...))
}

// gaveUp is the error of a caller whose context has ended, or else whose time is up.
func (r *route) gaveUp(ctx context.Context) error {
	trouble := r.trouble.Load()
	switch {
	case ctx.Err() != nil && trouble != nil:
		return fmt.Errorf("%w (%w)", trouble, ctx.Err())
	case ctx.Err() != nil:
		return ctx.Err()
	case trouble != nil:
		return trouble
	}
	return ErrUnavailable.with("no IDs came within %v: check the nodes, ask for fewer, or try again", r.timeout)
}

// await waits on a caller's behalf until ready is closed.
func (r *route) await(ctx context.Context, deadline time.Time, ready <-chan struct{}) error {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-ready:
		return nil
	case <-r.life.Done():
		return ErrClosed
	case <-ctx.Done():
	case <-timer.C:
	}
	return r.gaveUp(ctx)
}
