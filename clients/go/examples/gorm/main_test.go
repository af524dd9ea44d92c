package main

import (
	"regexp"
	"strings"
	"testing"

	"fahao/internal/testnode"
)

func TestOrdersAreKeyedBySnowflakes(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), []string{testnode.Start(t, t.TempDir(), "").Address}, &out); err != nil {
		t.Fatal(err)
	}
	want := `^\[{"id":"7","item":"salt"},{"id":"\d{19}","item":"tea"},{"id":"\d{19}","item":"rice"}]\n$`
	if !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("printed %s", &out)
	}
}
