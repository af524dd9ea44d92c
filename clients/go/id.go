package fahao

import (
	"bytes"
	"database/sql/driver"
	"strconv"
)

// An ID is an integer ID for a field of a struct. It is an integer in database/sql and a string in JSON, because
// JavaScript rounds numbers above 2^53. Use a pointer where it may be null.
type ID int64

// String returns the ID in decimal.
func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// MarshalText writes the ID in decimal, which encoding/json then quotes.
func (id ID) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(id), 10), nil }

// UnmarshalText reads an ID in decimal.
func (id *ID) UnmarshalText(text []byte) error {
	value, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return ErrInvalidRequest.with("%.40q is not an ID: write a whole number below 2^63", text)
	}
	*id = ID(value)
	return nil
}

// UnmarshalJSON reads a string or a number. A null changes nothing.
func (id *ID) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	return id.UnmarshalText(bytes.Trim(text, `"`))
}

// Value gives the ID to database/sql as an int64.
func (id ID) Value() (driver.Value, error) { return int64(id), nil }

// Scan reads an integer column, or a text one. It refuses a float, which may have been rounded.
func (id *ID) Scan(column any) error {
	switch value := column.(type) {
	case int64:
		*id = ID(value)
		return nil
	case uint64:
		return id.UnmarshalText(strconv.AppendUint(nil, value, 10))
	case []byte:
		return id.UnmarshalText(value)
	case string:
		return id.UnmarshalText([]byte(value))
	}
	return ErrInvalidRequest.with("cannot read %T as an ID: use a BIGINT column, and *fahao.ID if it may be NULL", column)
}
