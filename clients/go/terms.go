package fahao

import (
	"encoding/json"
	"slices"
	"time"
)

// terms is what a node says of a generator. All that decides an ID's bits is frozen, so it is read once.
type terms struct {
	Kind           string                     `json:"kind"`
	Order          string                     `json:"order"`
	Local          bool                       `json:"local"`
	Integer        bool                       `json:"integer"`
	OutageBudgetMs number                     `json:"outage_budget_ms"`
	NowMs          *number                    `json:"now_ms"`
	Definition     map[string]json.RawMessage `json:"definition"`
	Sequence       *sequenceTerms             `json:"sequence"`
	Snowflake      *layout                    `json:"snowflake"`
}

type sequenceTerms struct {
	Start     number `json:"start"`
	Increment number `json:"increment"`
	Last      number `json:"last"`
	Resets    bool   `json:"resets"`
}

// knownKeys are the keys of a definition that this client honours or can ignore. To overlook another could repeat an ID.
var knownKeys = []string{
	"kind", "outage_budget", "idempotency_ttl", "max", "timezone", "scramble",
	"layout", "epoch", "tick", "workers", "max_workers", "max_drift",
	"order", "start", "increment", "lease", "reset",
}

// readTerms leaves Local set only if this client can issue the generator.
func readTerms(body []byte) (*terms, error) {
	var t terms
	if err := json.Unmarshal(body, &t); err != nil {
		return nil, malformed(err)
	}
	if err := checkTime(t.NowMs); err != nil {
		return nil, err
	}
	for key, value := range t.Definition {
		t.Local = t.Local && slices.Contains(knownKeys, key) && (key != "scramble" || string(value) == "false")
	}
	isTrend := t.Kind == "sequence" && t.Order == "trend" && t.Sequence != nil && !t.Sequence.Resets
	isSnowflake := t.Kind == "snowflake" && t.Order == "" && t.Snowflake != nil && t.Snowflake.knowsRoles()
	t.Local = t.Local && t.Integer && (isTrend || isSnowflake)
	if t.Kind == "" || t.Local && (isTrend && t.Sequence.Increment < 1 || isSnowflake && !t.Snowflake.compile()) {
		return nil, malformed("its terms make no sense")
	}
	return &t, nil
}

// horizon is how far ahead to reserve: a minute at first, so that a crash loop burns little, then up to the budget.
func (t *terms) horizon(uptime time.Duration) time.Duration {
	const weekMs = 7 * 86_400_000
	budget := time.Duration(min(max(t.OutageBudgetMs, 1000), weekMs)) * time.Millisecond
	return min(max(uptime, time.Minute), budget)
}
