package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/input"
)

// maxDepth is more than any setting needs, of tables and lists inside each other.
const maxDepth = 16

// A document turns the parser's expressions into values that know their lines,
// which the library's own decoder would lose.
type document struct {
	parser     unstable.Parser
	path       string
	lineStarts []int
	top        *setting.Value
	headed     map[*setting.Value]bool // the tables that have had their header
}

// parseTOML returns the top table of a file.
func parseTOML(path string, data []byte) (*setting.Value, error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(input.Text(data)) + "\n"
	d := &document{path: path, lineStarts: []int{0}, headed: map[*setting.Value]bool{}}
	for line := range strings.Lines(text) {
		d.lineStarts = append(d.lineStarts, d.lineStarts[len(d.lineStarts)-1]+len(line))
	}
	d.parser.Reset([]byte(text))

	top := setting.NewTable(d.placeAt(0))
	d.top = top
	for table := top; d.parser.NextExpression(); {
		var err error
		switch expression := d.parser.Expression(); expression.Kind {
		case unstable.KeyValue:
			err = d.assign(table, expression, 0)
		case unstable.Table:
			table, err = d.header(top, expression)
		default:
			err = d.placeOf(expression).Errorf("write [credentials.NAME] with single brackets")
		}
		if err != nil {
			return nil, err
		}
	}
	if syntax := new(unstable.ParserError); errors.As(d.parser.Error(), &syntax) {
		return nil, d.syntaxError(syntax, text)
	}
	return top, nil
}

func (d *document) placeAt(offset int) setting.Place {
	line, exact := slices.BinarySearch(d.lineStarts, offset)
	if exact {
		line++
	}
	return setting.Place{File: d.path, Line: line}
}

func (d *document) placeOf(expression *unstable.Node) setting.Place {
	key := expression.Key()
	key.Next()
	return d.placeAt(int(key.Node().Raw.Offset))
}

// descend follows all but the last part of a dotted key, and makes the tables on the way.
func (d *document) descend(table *setting.Value, expression *unstable.Node) (_ *setting.Value, last string, _ error) {
	place := d.placeOf(expression)
	for key := expression.Key(); key.Next(); {
		if last = string(key.Node().Data); table == d.top {
			last = strings.ToLower(last) // so that headers which differ in case lead to one table
		}
		if key.IsLast() {
			break
		}
		if table.Fields[last] == nil {
			table.Fields[last] = setting.NewTable(place)
		}
		if table = table.Fields[last]; table.Shape != setting.Table {
			return nil, "", duplicate(place, last, table)
		}
	}
	return table, last, nil
}

func duplicate(place setting.Place, name string, first *setting.Value) error {
	return place.Errorf("%s is also on line %d; keep one", setting.Show(name), first.Line)
}

func (d *document) header(top *setting.Value, expression *unstable.Node) (*setting.Value, error) {
	parent, name, err := d.descend(top, expression)
	if err != nil {
		return nil, err
	}
	table := parent.Fields[name]
	if table == nil {
		table = setting.NewTable(d.placeOf(expression))
	} else if table.Shape != setting.Table || d.headed[table] {
		return nil, duplicate(d.placeOf(expression), name, table)
	}
	parent.Fields[name], d.headed[table] = table, true
	return table, nil
}

func (d *document) assign(table *setting.Value, expression *unstable.Node, depth int) error {
	parent, name, err := d.descend(table, expression)
	if err != nil {
		return err
	}
	if first := parent.Fields[name]; first != nil {
		return duplicate(d.placeOf(expression), name, first)
	}
	parent.Fields[name], err = d.value(expression.Value(), d.placeOf(expression), depth)
	return err
}

func (d *document) value(node *unstable.Node, place setting.Place, depth int) (*setting.Value, error) {
	if depth > maxDepth {
		return nil, place.Errorf("lists and tables are nested more than %d deep", maxDepth)
	}
	switch node.Kind {
	case unstable.Array:
		list := &setting.Value{Place: place, Shape: setting.Array}
		for items := node.Children(); items.Next(); {
			item, err := d.value(items.Node(), place, depth+1)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, item)
		}
		return list, nil
	case unstable.InlineTable:
		table := setting.NewTable(place)
		d.headed[table] = true
		for fields := node.Children(); fields.Next(); {
			if err := d.assign(table, fields.Node(), depth+1); err != nil {
				return nil, err
			}
		}
		return table, nil
	default:
		return &setting.Value{Place: place, Text: string(node.Data)}, nil
	}
}

// syntaxError names the likely slip. The parser's own words may quote the file.
func (d *document) syntaxError(syntax *unstable.ParserError, text string) error {
	// The highlight is a part of the parser's buffer, or else empty at its end.
	offset := min(max(cap(d.parser.Data())-cap(syntax.Highlight), 0), len(strings.TrimRight(text, "\n")))
	place := d.placeAt(offset)
	line := text[d.lineStarts[place.Line-1]:d.lineStarts[place.Line]]
	unquoted, _ := regexp.MatchString(`^[^=]*=[\s\[]*[^\s"'\[{]`, line)
	advice := `each line must be a [header], a # comment or key = "value", with its quotes and brackets closed`
	switch {
	case strings.ContainsAny(line, "“”‘’„"):
		advice = "replace the curly quotes with straight ones"
	case strings.ContainsAny(line, "\u00a0\u200b\u3000\ufeff"):
		advice = "replace the invisible character, such as a no-break space, with a plain space"
	case strings.ContainsRune(line, 0) || strings.Contains(syntax.Message, "UTF-8"):
		advice = "save the file as UTF-8"
	case strings.Contains(syntax.Message, "escape") || strings.Contains(syntax.Message, "hex") || strings.Contains(syntax.Message, "unicode"):
		advice = `put a value that has a \ in single quotes`
	case unquoted:
		advice = "put the value in quotes"
	}
	return place.Errorf("this is not TOML; %s", advice)
}
