package fahao

import (
	"net/url"
	"strconv"
	"strings"
	"time"
)

// MaxCount is the most IDs in one call.
const MaxCount = 100_000

const (
	maxKeyBytes = 256
	// Nodes refuse a longer request without saying why.
	maxPathBytes = 16 << 10
)

// A Param says more about what to issue.
type Param struct {
	// name is that of the query's parameter, or else fieldParam with the field's name in text.
	name, text string
	value      uint64
}

const fieldParam, idempotencyParam = "field.", "idempotency_key"

// Key picks one of a dense or keyed sequence's counters. It is any 1 to 256 bytes.
func Key(key string) Param { return Param{name: "key", text: key} }

// Date gives a dense sequence's business date: the day that t shows in its own location.
func Date(t time.Time) Param { return Param{name: "date", text: t.Format(time.DateOnly)} }

// IdempotencyKey makes a repeat of this call, from any process, get the same IDs. It is any 1 to 256 bytes.
func IdempotencyKey(key string) Param { return Param{name: idempotencyParam, text: key} }

// Field fills a field that a snowflake's layout leaves to the caller. With ".key" after the name, value is a whole
// shard key, whose low bits are taken.
func Field(name string, value uint64) Param { return Param{name: fieldParam, text: name, value: value} }

// A query is the params of a call to a node. Callers with equal ones can share a request.
type query struct{ encoded, idempotencyKey string }

func newQuery(params []Param) (query, error) {
	values := url.Values{}
	for _, p := range params {
		name, text := p.name, p.text
		if name == fieldParam {
			name, text = name+text, strconv.FormatUint(p.value, 10)
		}
		if len(text) < 1 || len(text) > maxKeyBytes {
			return query{}, ErrInvalidRequest.with("`%s` is %d bytes long: use 1 to %d", name, len(text), maxKeyBytes)
		}
		if values.Has(name) {
			return query{}, ErrInvalidRequest.with("`%.40s` is given twice: give it once", name)
		}
		values.Set(name, text)
	}
	q := query{idempotencyKey: values.Get(idempotencyParam)}
	// Every server knows the header, so the parameter is used only for a key that a header would alter.
	if fitsInHeader(q.idempotencyKey) {
		values.Del(idempotencyParam)
	}
	if q.encoded = strings.ReplaceAll(values.Encode(), "+", "%20"); len(q.encoded) > maxPathBytes {
		return query{}, ErrTooLarge.with("the fields are far too long: shorten them")
	}
	return q, nil
}

func fitsInHeader(text string) bool {
	return strings.Trim(text, " ") == text && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
