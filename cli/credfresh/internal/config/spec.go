package config

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/cli/credfresh/internal/source"
)

// maxChain is the most credentials that one may stand on, through "from".
const maxChain = 8

// TypeKey returns the key that picks a row of the table of sources.
var TypeKey = sync.OnceValue(func() setting.Key[string] {
	var names []string
	for _, t := range source.Types {
		names = append(names, t.Name)
	}
	return setting.Choice("type", "Where the credential comes from.", names...).Required()
})

// Keys returns all that a credential of the type may have.
func Keys(typeName string) []setting.Declared {
	keys := slices.Concat([]setting.Declared{TypeKey(), credential.LoginKey}, source.Find(typeName).Keys)
	for _, o := range outlet.Outlets {
		keys = append(keys, o.Keys...)
	}
	return keys
}

// newSpec checks a credential's settings against the two tables.
func newSpec(name string, settings *setting.Value) (*credential.Spec, error) {
	typeKey, onlyType := TypeKey(), setting.NewTable(settings.Place)
	if err := settings.Normalize(); err != nil {
		return nil, err
	}
	if typeKey.In(settings) {
		onlyType.Fields[typeKey.Name()] = settings.Field(typeKey.Name())
	}
	if err := onlyType.Check([]setting.Declared{typeKey}); err != nil {
		return nil, err
	}

	t := source.Find(typeKey.Get(settings))
	if err := settings.Check(Keys(t.Name)); err != nil {
		return nil, withOwner(err, t, settings)
	}
	if t.Check != nil {
		if err := t.Check(settings); err != nil {
			return nil, err
		}
	}
	spec := &credential.Spec{Name: name, Type: t.Name, Kind: t.Kind, Username: t.Username, Caseless: t.Caseless, Settings: settings}
	if credential.LoginKey.In(settings) || source.StoresLogin(spec) {
		spec.LogIn = loginCommand(name, settings.File)
	}
	for _, o := range outlet.Outlets {
		if o.Check != nil && (o.Takes(spec) || setting.Given(settings, o.Keys...) != nil) {
			if err := o.Check(spec); err != nil {
				return nil, err
			}
		}
	}
	return spec, nil
}

// withOwner adds to the error for an unknown key the types that do have it.
func withOwner(err error, t *source.Type, settings *setting.Value) error {
	var unknown *setting.UnknownKeyError
	if !errors.As(err, &unknown) || settings.Field(unknown.Name) == nil {
		return err
	}
	var owners []string
	for _, other := range source.Types {
		if other != t && slices.Contains(setting.NamesOf(other.Keys), unknown.Name) {
			owners = append(owners, other.Name)
		}
	}
	if owners == nil {
		return err
	}
	return unknown.Place.Errorf("%s is a key of the type %s, and not of %s; did you mean %s?",
		unknown.Name, strings.Join(owners, " or "), t.Name, setting.Nearest(unknown.Name, setting.NamesOf(Keys(t.Name))))
}

// link follows each "from".
func (f *File) link() error {
	for _, spec := range f.Specs {
		if !source.From.In(spec.Settings) {
			continue
		}
		name, want := source.From.Get(spec.Settings), source.Find(spec.Type).Parent
		if spec.From = f.byName[name]; spec.From == nil {
			return source.From.Errorf(spec.Settings, "there is no credential named %s; did you mean %s?", setting.Show(name), setting.Nearest(name, f.Names()))
		}
		if spec.From.Kind != want {
			return source.From.Errorf(spec.Settings, "from must name %s, and %s is %s", want, name, spec.From.Kind)
		}
	}
	for _, spec := range f.Specs {
		chain := []string{spec.Name}
		for parent := spec.From; parent != nil; parent = parent.From {
			if slices.Contains(chain, parent.Name) {
				return source.From.Errorf(spec.Settings, "from goes round in a cycle: %s", strings.Join(append(chain, parent.Name), ", "))
			}
			if chain = append(chain, parent.Name); len(chain) > 1+maxChain {
				return source.From.Errorf(spec.Settings, "from leads through more than %d credentials", maxChain)
			}
		}
	}
	return nil
}
