package fahao

import (
	"encoding/json"
	"testing"
)

func TestAnIDIsAStringInJSON(t *testing.T) {
	type order struct {
		ID     ID
		Parent *ID
		Lines  map[ID]int
	}
	const id = 1<<63 - 1
	text := string(must(json.Marshal(order{ID: id, Lines: map[ID]int{7: 1}})))
	equal(t, text, `{"ID":"9223372036854775807","Parent":null,"Lines":{"7":1}}`)
	for _, text := range []string{text, `{"ID":9223372036854775807,"Lines":{"7":1}}`} {
		var read order
		equal(t, json.Unmarshal([]byte(text), &read), nil)
		equal(t, read.ID == id && read.Parent == nil && read.Lines[7] == 1, true)
	}
	for _, bad := range []string{`""`, `"x"`, `9.223372036854776e18`, `"9223372036854775808"`, `true`} {
		fails(t, json.Unmarshal([]byte(bad), new(ID)), ErrInvalidRequest, "is not an ID")
	}
}

func TestAnIDIsAnIntegerInSQL(t *testing.T) {
	equal(t, must(ID(42).Value()), any(int64(42)))
	for _, column := range []any{int64(42), uint64(42), "42", []byte("42")} {
		var id ID
		equal(t, id.Scan(column), nil)
		equal(t, id, 42)
	}
	for _, column := range []any{nil, 42.0, uint64(1 << 63)} {
		fails(t, new(ID).Scan(column), ErrInvalidRequest, "an ID")
	}
}
