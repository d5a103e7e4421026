// Package setting declares the keys of sources and outlets, and reads their
// values. Help, validation and the manual all come from those declarations.
//
// An error gives the place of a value and never the value, which could be a
// secret that was pasted by mistake.
package setting

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/pattern"
)

// A Place is where a value was given: on a line of a file, or by a flag.
type Place struct {
	File string // an absolute path
	Line int
	Flag string
}

// Errorf returns an error that begins with the place.
func (p Place) Errorf(format string, args ...any) error {
	where := p.Flag
	if p.File != "" {
		where = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// Dir returns the folder that paths begin at and commands run in. It is empty
// for a flag, which means the working folder.
func (p Place) Dir() string {
	if p.File == "" {
		return ""
	}
	return filepath.Dir(p.File)
}

// A Shape is what a Value holds.
type Shape int

// Numbers and booleans are scalars too, and keep the text that was written.
const (
	Scalar Shape = iota
	Array
	Table
)

// A Value is what was written, before any [Key] has read it.
type Value struct {
	Place
	Shape  Shape
	Text   string            // of a Scalar
	Items  []*Value          // of an Array
	Fields map[string]*Value // of a Table
}

// NewTable returns an empty table.
func NewTable(place Place) *Value {
	return &Value{Place: place, Shape: Table, Fields: map[string]*Value{}}
}

// Field returns the value of a key in a table, or nil. v may be nil.
func (v *Value) Field(name string) *Value {
	if v == nil {
		return nil
	}
	return v.Fields[name]
}

// Names returns the keys of a table, in the order of their lines.
func (v *Value) Names() []string {
	names := slices.Sorted(maps.Keys(v.Fields))
	slices.SortStableFunc(names, func(a, b string) int { return v.Fields[a].Line - v.Fields[b].Line })
	return names
}

// Normalize respells the keys of a table as they are declared, so that Client-ID is client_id.
func (v *Value) Normalize() error {
	for _, typed := range v.Names() {
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(typed)), "-", "_")
		if name == typed {
			continue
		}
		if other := v.Fields[name]; other != nil {
			return v.Fields[typed].Errorf("%s is also on line %d; keep one", Show(name), other.Line)
		}
		v.Fields[name] = v.Fields[typed]
		delete(v.Fields, typed)
	}
	return nil
}

// Check normalizes a table, and checks that it has only the given keys, each with a fit value.
func (v *Value) Check(keys []Declared) error {
	if err := v.Normalize(); err != nil {
		return err
	}
	for _, name := range v.Names() {
		i := slices.IndexFunc(keys, func(key Declared) bool { return key.Describe().Name == name })
		if i < 0 {
			return &UnknownKeyError{name, v.Fields[name].Place, NamesOf(keys)}
		}
		if err := keys[i].check(v.Fields[name]); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if d := key.Describe(); d.Required && v.Fields[d.Name] == nil {
			return v.Errorf("add the key %s, which is missing", d.Name)
		}
	}
	return nil
}

// Ready checks that the files and variables which a checked table names are there.
func (v *Value) Ready(keys []Declared) error {
	for _, key := range keys {
		if err := key.ready(v); err != nil {
			return err
		}
	}
	return nil
}

// Uses lists what a checked table depends on.
func (v *Value) Uses(keys []Declared) Uses {
	var uses Uses
	for _, key := range keys {
		key.addUses(v, &uses)
	}
	return uses
}

// Uses is what the values of a table depend on.
type Uses struct {
	Values          []string // the keys and their values, with each path and each word of a command on its own
	SecretVariables []string // the variables that hold a secret
	RunsCommand     bool
}

// An UnknownKeyError is about a key that a table cannot have.
type UnknownKeyError struct {
	Name  string
	Place Place
	known []string
}

func (e *UnknownKeyError) Error() string {
	if slices.Contains(e.known, e.Name+"_env") {
		return e.Place.Errorf("use %s_file or %[1]s_env, since this file must hold no secret", e.Name).Error()
	}
	return e.Place.Errorf("unknown key %s; did you mean %s?", Show(e.Name), Nearest(e.Name, e.known)).Error()
}

var plainWord = pattern.Lazy(`^(?:[A-Za-z][a-z]*\d?|[A-Z]+\d?)(?:[-_. ](?:[A-Za-z][a-z]*\d?|[A-Z]+\d?))*$`)

// Show quotes a name for a message, unless it could be a secret.
func Show(name string) string {
	if len(name) > 32 || !plainWord().MatchString(name) {
		return "(not shown)"
	}
	return `"` + name + `"`
}
