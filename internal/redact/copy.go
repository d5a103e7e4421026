package redact

import (
	"reflect"
	"strings"
)

// modulePath, with its final slash, begins the path of each of our packages.
var modulePath = strings.TrimSuffix(reflect.TypeFor[masker]().PkgPath(), "internal/redact")

func ours(t reflect.Type) bool { return strings.HasPrefix(t.PkgPath(), modulePath) }

// copyIfOurs returns a copy of err with its strings and causes masked, if it
// points to a struct of this module's. Any other error is returned as it is.
//
// It uses reflection because the packages that define those errors import this
// one, and so that a new kind of error is covered with no code of its own.
func (m masker) copyIfOurs(err error) error {
	original := reflect.ValueOf(err)
	if original.Kind() != reflect.Pointer || original.IsNil() {
		return err
	}
	t := original.Type().Elem()
	if t.Kind() != reflect.Struct || !ours(t) {
		return err
	}
	clone := reflect.New(t)
	clone.Elem().Set(original.Elem())
	m.maskFields(clone.Elem())
	return clone.Interface().(error)
}

func (m masker) maskFields(v reflect.Value) {
	for i := range v.NumField() {
		t := v.Field(i).Type()
		field := reflect.NewAt(t, v.Field(i).Addr().UnsafePointer()).Elem() // settable even if unexported
		switch {
		case t.Kind() == reflect.String:
			field.SetString(m.text(field.String()))
		case t.Kind() == reflect.Struct && ours(t):
			m.maskFields(field)
		case t == reflect.TypeFor[error]() && !field.IsNil():
			field.Set(reflect.ValueOf(m.error(field.Interface().(error))))
		}
	}
}
