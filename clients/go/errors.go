package fahao

import (
	"errors"
	"fmt"
)

// An Error is a failure with one of the codes that all of fahao's protocols and clients share.
// [errors.Is] compares codes, so test for one with the variables of this package.
type Error struct {
	// Code is the stable name of this kind of failure, such as "not_found".
	Code string
	// Detail names the cause and the cure.
	Detail string

	cause error
}

// The error codes.
var (
	ErrInvalidRequest      = &Error{Code: "invalid_request", Detail: "the request is malformed"}
	ErrUnauthenticated     = &Error{Code: "unauthenticated", Detail: "no valid token was given"}
	ErrForbidden           = &Error{Code: "forbidden", Detail: "the token does not allow this"}
	ErrNotFound            = &Error{Code: "not_found", Detail: "there is no such generator"}
	ErrConflict            = &Error{Code: "conflict", Detail: "the request clashes with what is stored"}
	ErrExhausted           = &Error{Code: "exhausted", Detail: "the generator has no numbers left"}
	ErrTooLarge            = &Error{Code: "too_large", Detail: "the request is over a limit"}
	ErrIdempotencyMismatch = &Error{Code: "idempotency_mismatch", Detail: "the key came with another request before"}
	ErrRateLimited         = &Error{Code: "rate_limited", Detail: "the token is over its rate"}
	ErrUnavailable         = &Error{Code: "unavailable", Detail: "no node could serve"}
)

// ErrClosed is what every call fails with after [Client.Close].
var ErrClosed = errors.New("fahao: the client is closed: dial another")

var (
	errMalformed = errors.New("a malformed reply")
	errOverlap   = errors.New("an overlapping grant")
)

// Error returns the detail.
func (e *Error) Error() string { return "fahao: " + e.Detail }

// Is reports whether target has the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// Unwrap returns what caused the failure, such as a network error, if anything did.
func (e *Error) Unwrap() error { return e.cause }

// IsRetryable reports whether the call that failed with err may succeed later with nobody's help.
func IsRetryable(err error) bool {
	var e *Error
	return errors.As(err, &e) && (e.Is(ErrUnavailable) || e.Is(ErrRateLimited))
}

// with makes an error that has e's code.
func (e *Error) with(format string, args ...any) *Error {
	return &Error{Code: e.Code, Detail: fmt.Sprintf(format, args...)}
}

func (e *Error) causedBy(cause error) *Error {
	e.cause = cause
	return e
}

// malformed is retryable, since the next node may do better.
func malformed(why any) error {
	return ErrUnavailable.with("the reply is malformed (%v): check that this is a fahao node's HTTP port", why).
		causedBy(errMalformed)
}

// overlap ends a generator for good: a store that grants twice may have given this process's numbers to others too.
func overlap(from, end int64) error {
	return ErrConflict.with("a grant starts at %d, below an earlier one that ends at %d, and was not used: check that "+
		"all the nodes share one store, run `fahao recover` if it lost writes, and dial again", from, end).
		causedBy(errOverlap)
}
