package setting

import "fmt"

// A Description is what the manual says of a key.
type Description struct {
	Name, Form, Help string
	Required         bool
	Fields           []Declared // of a table
}

// Declared is a [Key] of any type.
type Declared interface {
	Describe() Description
	In(table *Value) bool

	check(*Value) error
	ready(table *Value) error
	addUses(table *Value, uses *Uses)
}

// A Key is a setting whose value is a T.
type Key[T any] struct {
	description Description
	parse       func(*Value) (T, error) // its error continues a sentence that begins with the key's name
	exists      func(T) error           // optional; likewise
	uses        func(T, *Uses)          // optional
}

// Describe returns what the manual says of k.
func (k Key[T]) Describe() Description { return k.description }

// Name returns the key as it is written in the file.
func (k Key[T]) Name() string { return k.description.Name }

// In reports whether table, which may be nil, has k.
func (k Key[T]) In(table *Value) bool { return table.Field(k.Name()) != nil }

// Get returns k's value in a checked table, or the zero value if it has none.
func (k Key[T]) Get(table *Value) (value T) {
	if k.In(table) {
		value, _ = k.parse(table.Field(k.Name())) // Check has reported any error
	}
	return value
}

// Errorf returns an error that begins with k's place, or with table's if k is not in it.
func (k Key[T]) Errorf(table *Value, format string, args ...any) error {
	if k.In(table) {
		table = table.Field(k.Name())
	}
	return table.Errorf(format, args...)
}

// Required returns k as a key that its table must have.
func (k Key[T]) Required() Key[T] {
	k.description.Required = true
	return k
}

// Where returns k with one more rule. The rule's error continues a sentence that
// begins with the key's name, as "must be a URL" does, and does not quote the value.
func (k Key[T]) Where(rule func(T) error) Key[T] {
	parse := k.parse
	k.parse = func(v *Value) (T, error) {
		value, err := parse(v)
		if err == nil {
			err = rule(value)
		}
		return value, err
	}
	return k
}

func (k Key[T]) check(v *Value) error {
	if _, err := k.parse(v); err != nil {
		return v.Errorf("%s %w", k.Name(), err)
	}
	if k.description.Fields != nil {
		return v.Check(k.description.Fields)
	}
	return nil
}

func (k Key[T]) ready(table *Value) error {
	if !k.In(table) {
		return nil
	}
	if k.exists != nil {
		if err := k.exists(k.Get(table)); err != nil {
			return k.Errorf(table, "%s %w", k.Name(), err)
		}
	}
	return table.Field(k.Name()).Ready(k.description.Fields)
}

func (k Key[T]) addUses(table *Value, uses *Uses) {
	if !k.In(table) {
		return
	}
	uses.Values = append(uses.Values, "["+k.Name()+"]")
	switch {
	case k.description.Fields != nil:
		for _, field := range k.description.Fields {
			field.addUses(table.Field(k.Name()), uses)
		}
	case k.uses != nil:
		k.uses(k.Get(table), uses)
	default:
		uses.Values = append(uses.Values, fmt.Sprintf("%#v", k.Get(table)))
	}
}

// NamesOf returns the names of keys.
func NamesOf(keys []Declared) (names []string) {
	for _, key := range keys {
		names = append(names, key.Describe().Name)
	}
	return names
}

// Given returns the names of those keys that table has.
func Given(table *Value, keys ...Declared) (names []string) {
	for _, key := range keys {
		if key.In(table) {
			names = append(names, key.Describe().Name)
		}
	}
	return names
}

// AtMostOne fails if table has more than one of keys.
func AtMostOne(table *Value, keys ...Declared) error {
	if given := Given(table, keys...); len(given) > 1 {
		return table.Field(given[1]).Errorf("give %s or %s, not both", given[0], given[1])
	}
	return nil
}

// Needs fails if table has any of keys, and lacks needed.
func Needs(table *Value, needed Declared, keys ...Declared) error {
	if given := Given(table, keys...); given != nil && !needed.In(table) {
		return table.Field(given[0]).Errorf("add the key %s, which %s needs", needed.Describe().Name, given[0])
	}
	return nil
}
