package fahao

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// The documents of /v1/generators/{name}/reserve, which docs/reserve.md describes.

func reservePath(name string) string { return "/v1/generators/" + name + "/reserve" }

// A number is from 0 to 2^63 - 1, and may be quoted.
type number int64

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseUint(string(bytes.Trim(text, `"`)), 10, 63)
	*n = number(value)
	return err
}

// A reservation is a request for a range, or about a window.
type reservation struct {
	Action   string `json:"action,omitempty"`
	Count    int64  `json:"count,omitempty"`
	After    string `json:"after,omitempty"`
	Period   *int64 `json:"period,omitempty"`
	LengthMs int64  `json:"length_ms,omitempty"`
	Worker   *int64 `json:"worker,omitempty"`
	Receipt  string `json:"receipt,omitempty"`
	Unused   *int64 `json:"unused,omitempty"`
}

// The actions of a reservation. One for a range has none.
const claim, extend, giveBack = "claim", "extend", "give_back"

// A grant is the reply to a reservation. A key whose absence could pass for zero is a pointer.
type grant struct {
	First     *number `json:"first"`
	Count     number  `json:"count"`
	Increment number  `json:"increment"`
	Period    *number `json:"period"`
	Left      *number `json:"left"`

	Worker *number `json:"worker"`
	From   *number `json:"from"`
	Until  number  `json:"until"`
	Lost   bool    `json:"lost"`

	Receipt *string `json:"receipt"`
	NowMs   *number `json:"now_ms"`
}

func readGrant(body []byte) (*grant, error) {
	var g grant
	if err := json.Unmarshal(body, &g); err != nil {
		return nil, malformed(err)
	}
	return &g, checkTime(g.NowMs)
}

// The first instant of the year 10000, in Unix milliseconds.
const endOfTimeMs = 253_402_300_800_000

// checkTime refuses a wild time, since a node's is the witness of this machine's clock.
func checkTime(nowMs *number) error {
	if nowMs == nil || *nowMs >= endOfTimeMs {
		return malformed("`now_ms` is not a time")
	}
	return nil
}
