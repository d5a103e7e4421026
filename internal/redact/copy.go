package redact

import (
	"reflect"
	"strings"
)

// modulePath, with its final slash, begins the path of each of our packages.
var modulePath = strings.TrimSuffix(reflect.TypeFor[masker]().PkgPath(), "internal/redact")

// copyIfOurs returns a copy of err with its exported strings and causes masked, if
// it points to a struct of this module's. Any other error is returned as it is.
//
// It uses reflection because the packages that define those errors import this
// one, and so that a new kind of error is covered with no code of its own.
func (m masker) copyIfOurs(err error) error {
	original := reflect.ValueOf(err)
	if original.Kind() != reflect.Pointer || original.IsNil() {
		return err
	}
	t := original.Type().Elem()
	if t.Kind() != reflect.Struct || !strings.HasPrefix(t.PkgPath(), modulePath) {
		return err
	}
	clone := reflect.New(t)
	clone.Elem().Set(original.Elem())
	for _, visible := range reflect.VisibleFields(t) {
		switch field, _ := clone.Elem().FieldByIndexErr(visible.Index); {
		case !field.CanSet(), len(visible.Index) > 1 && t.Field(visible.Index[0]).Type.Kind() != reflect.Struct: // behind a pointer, it is the original's
		case field.Kind() == reflect.String:
			field.SetString(m.text(field.String()))
		case field.Type() == reflect.TypeFor[error]() && !field.IsNil():
			field.Set(reflect.ValueOf(m.error(field.Interface().(error))))
		}
	}
	return clone.Interface().(error)
}
