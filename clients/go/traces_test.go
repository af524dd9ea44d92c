package fahao

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A step is one line of a trace. clients/traces/README.md gives the format.
type step struct {
	Step      string
	Terms     json.RawMessage
	Needs     []string
	WallMs    int64 `json:"wall_ms"`
	ElapsedMs int64 `json:"elapsed_ms"`
	Reply     json.RawMessage
	Worker    number
	Accepted  bool
	Calls     int
	Fields    map[string]json.Number
	Random    number
	IDs       []string
	Refusal   string
	GiveBacks []map[string]any `json:"give_backs"`
}

func TestTraces(t *testing.T) {
	files := must(filepath.Glob("../traces/*.jsonl"))
	if len(files) == 0 {
		t.Fatal("no traces were found")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			var p player
			for number, line := range bytes.Split(bytes.TrimSpace(must(os.ReadFile(file))), []byte("\n")) {
				var s step
				equal(t, json.Unmarshal(line, &s), nil)
				if p.play(t, s); t.Failed() {
					t.Fatalf("at line %d: %.300s", number+1, line)
				}
				if p.issuer == nil {
					return
				}
			}
		})
	}
}

// A player drives a generator's reserve and dispenser, with no network and no refill goroutine.
type player struct {
	*Generator
	wallMs, elapsedMs, random int64
}

func (p *player) play(t *testing.T, s step) {
	switch s.Step {
	case "open":
		p.open(t, s)
	case "clock":
		p.wallMs, p.elapsedMs = s.WallMs, s.ElapsedMs
		if flake, ok := p.issuer.reserve.(*snowflake); ok {
			flake.timeline.advance()
		}
	case "range", claim, extend:
		granted, err := readGrant(s.Reply)
		if err == nil {
			err = p.issuer.reserve.accept(p.request(s), granted)
		}
		equal(t, err == nil, s.Accepted)
		// As the refill goroutine would, which lets go of a window that has been replaced.
		p.issuer.reserve.plan()
	case "next":
		ids, refusal := p.next(s)
		equal(t, strings.Join(ids, " "), strings.Join(s.IDs, " "))
		equal(t, refusal, s.Refusal)
	case "close":
		var sent []map[string]any
		decoder := json.NewDecoder(bytes.NewReader(must(json.Marshal(p.issuer.reserve.drain()))))
		decoder.UseNumber()
		equal(t, decoder.Decode(&sent), nil)
		if !reflect.DeepEqual(asText(sent), asText(s.GiveBacks)) {
			t.Errorf("gave back %v", sent)
		}
	default:
		t.Error("an unknown step")
	}
}

// open checks that a trace is left out only if nodes issue its generator for this client.
func (p *player) open(t *testing.T, s step) {
	p.wallMs, p.elapsedMs = s.WallMs, s.ElapsedMs
	stopped := clock{
		wall:    func() int64 { return p.wallMs * 1000 },
		elapsed: func() int64 { return p.elapsedMs * 1000 },
		// Early, which only makes every draw read the clock.
		after: func(_ int64, ring func()) { ring() },
	}
	p.Generator = newGenerator("traced", must(readTerms(s.Terms)), &route{Client: &Client{settings: settings{clock: stopped}}})
	equal(t, p.IsLocal(), !slices.Contains(s.Needs, "format") && !slices.Contains(s.Needs, "reset"))
	if p.IsLocal() && p.terms.Kind == "snowflake" {
		p.issuer.reserve.(*snowflake).randomBelow = func(bound int64) int64 { return p.random % bound }
	}
}

func (p *player) request(s step) *reservation {
	request := &reservation{Action: s.Step, Worker: (*int64)(&s.Worker)}
	if flake, ok := p.issuer.reserve.(*snowflake); ok {
		for _, w := range flake.held {
			if w.worker == *request.Worker && !w.isLost {
				request.Receipt = w.receipt
			}
		}
	}
	return request
}

func (p *player) next(s step) (ids []string, refusal string) {
	p.random = int64(s.Random)
	var params []Param
	for name, value := range s.Fields {
		params = append(params, Field(name, must(strconv.ParseUint(value.String(), 10, 64))))
	}
	bits, err := p.placeFields(params)
	for len(ids) < s.Calls && err == nil {
		id, ok := p.dispenser.draw()
		if !ok {
			var taken []int64
			if taken, _, err = p.issuer.reserve.take(nil, 1); err != nil {
				break
			} else if len(taken) == 0 {
				return ids, "wait"
			}
			id = taken[0]
		}
		ids = append(ids, strconv.FormatInt(id|bits, 10))
	}
	if failure := new(Error); errors.As(err, &failure) {
		return ids, failure.Code
	}
	return ids, ""
}

func asText(bodies []map[string]any) (texts []string) {
	for _, body := range bodies {
		texts = append(texts, strings.ReplaceAll(string(must(json.Marshal(body))), `"`, ""))
	}
	slices.Sort(texts)
	return texts
}
