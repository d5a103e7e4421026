package setting

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
	"github.com/credfresh/credfresh/internal/input"
)

// New declares a key whose value is one piece of text, which parse reads. form
// is the manual's word for it. An error is as for [Key.Where].
func New[T any](name, form, help string, parse func(string) (T, error)) Key[T] {
	return Key[T]{description: Description{Name: name, Form: form, Help: help}, parse: func(v *Value) (value T, err error) {
		text, err := textOf(v)
		if err != nil {
			return value, err
		}
		return parse(text)
	}}
}

// textOf refuses an empty value. A template's unset variable would otherwise
// select the default, which may be another identity.
func textOf(v *Value) (string, error) {
	switch text := strings.TrimSpace(v.Text); {
	case v.Shape != Scalar:
		return "", errors.New("must be one value, and not a list or a table")
	case text == "":
		return "", errors.New("is empty")
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New(`holds a line break or a control character; if it has a \, put it in single quotes`)
	default:
		return text, nil
	}
}

// Text declares a key whose value is one line.
func Text(name, help string) Key[string] {
	return New(name, "text", help, func(text string) (string, error) { return text, nil })
}

// Choice declares a key whose value is one of a few words.
func Choice(name, help string, allowed ...string) Key[string] {
	return New(name, "`"+strings.Join(allowed, "`, `")+"`", help, func(text string) (string, error) {
		if word, ok := Choose(text, allowed); ok {
			return word, nil
		}
		return "", fmt.Errorf("must be one of %s; did you mean %s?", strings.Join(allowed, ", "), Nearest(text, allowed))
	})
}

// Choose returns the allowed word that typed is, whatever its case and its dashes.
func Choose(typed string, allowed []string) (word string, ok bool) {
	plain := func(s string) string { return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(s)), "_", "-") }
	if i := slices.IndexFunc(allowed, func(word string) bool { return plain(word) == plain(typed) }); i >= 0 {
		return allowed[i], true
	}
	return "", false
}

// Bool declares a key that is true or false.
func Bool(name, help string) Key[bool] {
	return New(name, "`true`, `false`", help, func(text string) (bool, error) {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return false, errors.New("must be true or false")
		}
		return value, nil
	})
}

// Duration declares a key whose value is a length of time.
func Duration(name, help string) Key[time.Duration] {
	return New(name, "duration", help, ParseDuration)
}

// ParseDuration reads a length of time that is not negative.
func ParseDuration(typed string) (time.Duration, error) {
	value, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(typed), "")))
	if err != nil || value < 0 {
		return 0, errors.New("must be a length of time with its unit (h, m or s), such as 90s, 10m or 1h30m")
	}
	return value, nil
}

// Path declares a key whose value is a path, which may begin with ~ and is otherwise relative to the file.
func Path(name, help string) Key[string] {
	return Key[string]{
		description: Description{Name: name, Form: "path", Help: help},
		parse: func(v *Value) (string, error) {
			path, err := textOf(v)
			if err == nil {
				path, err = ExpandHome(path)
			}
			if err != nil || filepath.IsAbs(path) {
				return path, err
			}
			return filepath.Join(v.Dir(), path), nil
		},
		uses: func(path string, uses *Uses) { uses.Values = append(uses.Values, path) },
	}
}

// ExpandHome replaces a leading ~ with the user's home folder.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("begins with ~, but %w", err)
	}
	return filepath.Join(home, path[1:]), nil
}

// File declares a [Path] that must exist when its credential is opened.
func File(name, help string) Key[string] {
	key := Path(name, help)
	key.exists = func(path string) error {
		info, err := os.Stat(path)
		if failed := new(fs.PathError); errors.As(err, &failed) {
			return fmt.Errorf("names a file that cannot be read: %w", failed.Err)
		} else if err == nil && info.IsDir() {
			return errors.New("names a folder, and not a file")
		}
		return nil
	}
	return key
}

// List declares a key whose value is a list. One text is split at commas and spaces.
func List(name, help string) Key[[]string] {
	return Key[[]string]{description: Description{Name: name, Form: "list", Help: help}, parse: func(v *Value) (list []string, err error) {
		if v.Shape == Scalar {
			list = input.List(v.Text)
		}
		for _, item := range v.Items {
			text, err := textOf(item)
			if err != nil {
				return nil, fmt.Errorf("has an item that %w", err)
			}
			list = append(list, text)
		}
		if len(list) == 0 {
			return nil, errors.New("must be a list of at least one item")
		}
		return list, nil
	}}
}

// Command declares a key whose value is a program and its arguments. One text is split as by a shell.
func Command(name, help string) Key[[]string] {
	return Key[[]string]{
		description: Description{Name: name, Form: "command", Help: help},
		parse:       commandOf,
		uses: func(command []string, uses *Uses) {
			uses.Values, uses.RunsCommand = append(uses.Values, command...), true
		},
	}
}

func commandOf(v *Value) (command []string, err error) {
	if v.Shape == Scalar {
		if command, err = words.Split(v.Text); err != nil {
			return nil, fmt.Errorf("cannot be used: %w", err)
		}
		return command, nil
	}
	for _, item := range v.Items {
		if item.Shape != Scalar {
			return nil, errors.New("must be a list of words")
		}
		command = append(command, item.Text)
	}
	if len(command) == 0 || strings.TrimSpace(command[0]) == "" {
		return nil, errors.New("must be a list of words that begins with a program")
	}
	command[0], err = ExpandHome(command[0])
	return command, err
}

// Map declares a key whose value is a table of texts under names of the user's choosing.
func Map(name, help string) Key[map[string]string] {
	return Key[map[string]string]{description: Description{Name: name, Form: "table", Help: help}, parse: func(v *Value) (_ map[string]string, err error) {
		if v.Shape != Table {
			return nil, errors.New(`must be a table, such as { name = "value" }`)
		}
		entries := map[string]string{}
		for name, field := range v.Fields {
			if entries[name], err = textOf(field); err != nil {
				return nil, fmt.Errorf("has an entry that %w", err)
			}
		}
		return entries, nil
	}}
}

// Group declares a key whose value is a table of the given keys.
func Group(name, help string, fields ...Declared) Key[*Value] {
	return Key[*Value]{description: Description{Name: name, Form: "table", Help: help, Fields: fields}, parse: func(v *Value) (*Value, error) {
		if v.Shape != Table {
			return nil, fmt.Errorf(`must be a table, such as { %s = "..." }`, fields[0].Describe().Name)
		}
		return v, nil
	}}
}
