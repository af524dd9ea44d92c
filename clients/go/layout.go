package fahao

import (
	"math"
	"slices"
	"strings"
)

// A layout says where a snowflake's bits go, and what its ticks mean.
type layout struct {
	EpochMs    number  `json:"epoch_ms"`
	TickMs     number  `json:"tick_ms"`
	LastTick   number  `json:"last_tick"`
	MaxDriftMs number  `json:"max_drift_ms"`
	MaxWorkers number  `json:"max_workers"`
	Fields     []field `json:"fields"`

	// A field that the layout lacks has no bits.
	time, datacenter, worker, sequence field
	constants, callerMask              int64
}

type field struct {
	Name  string `json:"name"`
	Role  string `json:"role"`
	Shift uint8  `json:"shift"`
	Bits  uint8  `json:"bits"`
	Value number `json:"value"`
}

func (f field) highest() uint64 { return 1<<f.Bits - 1 }

func (f field) place(value uint64) int64 { return int64(value & f.highest() << f.Shift) }

func (f field) read(id int64) uint64 { return uint64(id) >> f.Shift & f.highest() }

func (l *layout) knowsRoles() bool {
	roles := []string{"time", "datacenter", "worker", "sequence", "constant", "caller"}
	return !slices.ContainsFunc(l.Fields, func(f field) bool { return !slices.Contains(roles, f.Role) })
}

// compile reports whether distinct ticks, worker numbers and sequence values give distinct IDs, none negative.
func (l *layout) compile() bool {
	roles := map[string]*field{"time": &l.time, "datacenter": &l.datacenter, "worker": &l.worker, "sequence": &l.sequence}
	var used, highest int64
	for _, f := range l.Fields {
		mask, slot := f.place(math.MaxUint64), roles[f.Role]
		if f.Bits == 0 || int(f.Shift)+int(f.Bits) > 64 || used&mask != 0 || slot != nil && slot.Bits != 0 {
			return false
		}
		used |= mask
		switch f.Role {
		case "constant":
			l.constants |= f.place(uint64(f.Value))
			mask = l.constants
		case "caller":
			l.callerMask |= mask
		case "time":
			mask = f.place(uint64(l.LastTick))
		}
		if highest |= mask; slot != nil {
			*slot = f
		}
	}
	const hourMs = 3_600_000
	return highest >= 0 && l.time.Bits > 0 && uint64(l.LastTick) <= l.time.highest() &&
		l.sequence.Bits > 0 && l.sequence.Bits <= 32 && l.workerBits() <= 32 &&
		l.EpochMs < endOfTimeMs && l.TickMs >= 1 && l.TickMs <= hourMs && l.MaxDriftMs <= hourMs
}

func (l *layout) workerBits() uint8 { return l.datacenter.Bits + l.worker.Bits }

func (l *layout) sequences() int64 { return 1 << l.sequence.Bits }

// tickAt gives the tick that holds a time, or 0 before the epoch.
func (l *layout) tickAt(unixUs int64) int64 {
	return max(unixUs/1000-int64(l.EpochMs), 0) / int64(l.TickMs)
}

// startUs gives the time at which a tick begins. It stops near the end of time, short of overflowing.
func (l *layout) startUs(tick int64) int64 {
	return (int64(l.EpochMs) + min(tick, endOfTimeMs/int64(l.TickMs))*int64(l.TickMs)) * 1000
}

func (l *layout) tickOf(id int64) int64 { return int64(l.time.read(id)) }

// restOf gives the IDs from p to the end of its worker's sequence.
func (l *layout) restOf(p place) run {
	first := l.constants | l.time.place(uint64(p.tick)) | l.sequence.place(uint64(p.sequence)) |
		l.datacenter.place(uint64(p.worker)>>l.worker.Bits) | l.worker.place(uint64(p.worker))
	return run{first: first, count: l.sequences() - p.sequence, step: 1 << l.sequence.Shift}
}

// placeFields gives the bits of the caller's fields, which params must fill exactly.
func (l *layout) placeFields(params []Param) (int64, error) {
	var placed, filled int64
	for _, p := range params {
		name, isShardKey := strings.CutSuffix(p.text, ".key")
		index := slices.IndexFunc(l.Fields, func(f field) bool { return f.Role == "caller" && f.Name == name })
		if index < 0 {
			return 0, ErrInvalidRequest.with("the layout leaves no field %.40q to the caller: check its name", name)
		}
		f := l.Fields[index]
		if filled&f.place(1) != 0 {
			return 0, ErrInvalidRequest.with("field `%s` is given twice: give it once", f.Name)
		}
		if !isShardKey && p.value > f.highest() {
			return 0, ErrInvalidRequest.with("field `%s` holds 0 to %d, not %d: give a smaller value, or give a whole "+
				"shard key as `%[1]s.key` to use its low bits", f.Name, f.highest(), p.value)
		}
		placed, filled = placed|f.place(p.value), filled|f.place(math.MaxUint64)
	}
	if missing := l.callerMask &^ filled; missing != 0 {
		f := l.Fields[slices.IndexFunc(l.Fields, func(f field) bool { return f.place(1)&missing != 0 })]
		return 0, ErrInvalidRequest.with("field `%s` is missing: give it a value from 0 to %d", f.Name, f.highest())
	}
	return placed, nil
}
