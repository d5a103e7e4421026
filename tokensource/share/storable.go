package share

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"
)

// storable returns an error if gob would lose any part of a value of type t,
// which it does without a word. seen guards against types that hold themselves.
func storable(t reflect.Type, seen map[reflect.Type]bool) error {
	switch encodes := implements[gob.GobEncoder](t) || implements[encoding.BinaryMarshaler](t); {
	case encodes && !implements[gob.GobDecoder](t) && !implements[encoding.BinaryUnmarshaler](t):
		return fmt.Errorf("%v has a method to encode it and none to decode it", t)
	case encodes || seen[t]:
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return fmt.Errorf("%v is not plain data", t)
	case reflect.Map:
		if err := storable(t.Key(), seen); err != nil {
			return err
		}
		return storable(t.Elem(), seen)
	case reflect.Array, reflect.Pointer, reflect.Slice:
		return storable(t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			field := t.Field(i)
			if !field.IsExported() {
				return fmt.Errorf("the field %s of %v is not exported", field.Name, t)
			}
			if err := storable(field.Type, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// implements reports whether t, or a pointer to it, has the methods of I.
func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
