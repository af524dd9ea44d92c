package fahao

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"time"
)

// Decoded is an ID taken apart. A part that the ID does not have is zero.
type Decoded struct {
	// ID is its one spelling.
	ID string
	// Time is the time that it bears, in UTC.
	Time time.Time
	// Fields are a snowflake's, apart from its time, or a UUID's version.
	Fields map[string]int64
	// N is a sequence's number, before scrambling and formatting.
	N int64
	// Period is that of a sequence that resets, such as "2026-12-25".
	Period string
	// Key is the caller's, if the format prints it.
	Key string
}

// Decode says what one of this generator's IDs means. A node is asked, unless it is a snowflake that is issued locally.
func (g *Generator) Decode(ctx context.Context, id string) (Decoded, error) {
	if g.IsLocal() && g.terms.Kind == "snowflake" {
		if decoded, ok := g.terms.Snowflake.decode(id); ok {
			return decoded, nil
		}
	}
	path := "/v1/ids/" + g.name + "/" + url.PathEscape(id)
	switch {
	case id == "" || len(path) > maxPathBytes:
		return Decoded{}, ErrInvalidRequest.with("%.40q is not an ID: it is empty or far too long", id)
	case g.route.life.Err() != nil:
		return Decoded{}, ErrClosed
	}
	var decoded Decoded
	err := g.route.send(ctx, call{path: path, read: func(body []byte) (err error) {
		decoded, err = readDecoded(body)
		return err
	}})
	return decoded, err
}

func readDecoded(body []byte) (Decoded, error) {
	var reply struct {
		ID, Period, Key string
		UnixMs          *int64 `json:"unix_ms"`
		Fields          map[string]number
		N               number
	}
	if err := json.Unmarshal(body, &reply); err != nil || reply.ID == "" {
		return Decoded{}, malformed("it holds no ID")
	}
	decoded := Decoded{ID: reply.ID, Fields: map[string]int64{}, N: int64(reply.N), Period: reply.Period, Key: reply.Key}
	if reply.UnixMs != nil {
		decoded.Time = time.UnixMilli(*reply.UnixMs).UTC()
	}
	for name, value := range reply.Fields {
		if name != "time" {
			decoded.Fields[name] = int64(value)
		}
	}
	return decoded, nil
}

// decode leaves to a node whatever is not plainly an ID of this layout.
func (l *layout) decode(text string) (Decoded, bool) {
	id, err := strconv.ParseInt(text, 10, 64)
	decoded, rest := Decoded{ID: text, Fields: map[string]int64{}}, id
	for _, f := range l.Fields {
		if rest &^= f.place(f.highest()); f.Role != "time" {
			decoded.Fields[f.Name] = int64(f.read(id))
		}
	}
	startUs := l.startUs(l.tickOf(id))
	decoded.Time = time.UnixMicro(startUs).UTC()
	return decoded, err == nil && id >= 0 && rest == 0 && strconv.FormatInt(id, 10) == text && startUs < endOfTimeMs*1000
}
