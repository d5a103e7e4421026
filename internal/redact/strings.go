package redact

import (
	"reflect"
	"time"
)

// maxValues bounds the walk of a value that is huge or holds itself.
const maxValues = 1000

// Strings returns the strings and byte slices anywhere in v, as known secrets
// for [Text] and [Error].
func Strings[T any](v T) []string {
	var found []string
	queue := []reflect.Value{reflect.ValueOf(v)}
	for i := 0; i < min(len(queue), maxValues); i++ {
		switch v := queue[i]; v.Kind() {
		case reflect.String:
			found = append(found, v.String())
		case reflect.Pointer, reflect.Interface:
			queue = append(queue, v.Elem())
		case reflect.Struct:
			for field := 0; field < v.NumField() && v.Type() != reflect.TypeFor[time.Time](); field++ {
				queue = append(queue, v.Field(field))
			}
		case reflect.Map:
			for entries := v.MapRange(); len(queue) < maxValues && entries.Next(); {
				queue = append(queue, entries.Value())
			}
		case reflect.Slice, reflect.Array:
			if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
				found = append(found, string(v.Bytes()))
				break
			}
			for index := 0; index < v.Len() && len(queue) < maxValues; index++ {
				queue = append(queue, v.Index(index))
			}
		}
	}
	return found
}
