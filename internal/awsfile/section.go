package awsfile

import (
	"strings"
)

// A Section is a header and the lines below it.
type Section struct {
	// Title is the header as the aws CLI reads it, with no quotes and one space
	// after the kind: "profile team dev" for [profile 'team dev'].
	Title string

	Header string // its line, as written
	Body   string // the lines up to the next header, as written
}

// Sections splits the text of a file. It drops what comes before the first header.
func Sections(text string) []Section {
	var sections []Section
	start, end := 0, 0 // of the last section's body
	for line := range strings.Lines(text) {
		end += len(line)
		if title, ok := titleOf(line); ok {
			sections, start = append(sections, Section{Title: title, Header: strings.TrimSpace(line)}), end
		} else if len(sections) > 0 {
			sections[len(sections)-1].Body = text[start:end]
		}
	}
	return sections
}

func titleOf(line string) (title string, ok bool) {
	rest, opened := strings.CutPrefix(strings.TrimSpace(line), "[")
	title, _, closed := strings.Cut(rest, "]")
	if !opened || !closed {
		return "", false
	}
	title = strings.TrimSpace(title)
	if !strings.ContainsAny(title, "\"'\\\t") && !strings.Contains(title, "  ") {
		return title, true // as most are, with nothing to allocate
	}
	if words, whole := split(title); whole && len(words) == 2 {
		title = words[0] + " " + words[1]
	}
	return title, true
}

// SDKTitle returns the header as the Go SDK reads it, which keeps any quotes
// and stops at # or ;. It is empty if the SDK sees no header there.
func (s Section) SDKTitle() string {
	header := s.Header
	if i := strings.IndexAny(header, "#;"); i >= 0 {
		header = strings.TrimSpace(header[:i])
	}
	title, closed := strings.CutSuffix(strings.TrimPrefix(header, "["), "]")
	if !closed {
		return ""
	}
	title = strings.TrimSpace(title)
	if i := strings.IndexAny(title, " \t"); i >= 0 {
		return title[:i] + " " + strings.TrimLeft(title[i:], " \t")
	}
	return title
}

// Settings holds values as they are written, by their names in lower case.
type Settings map[string]string

// Settings returns those of s.
func (s Section) Settings() Settings {
	settings := Settings{}
	settings.add(s.Body)
	return settings
}

// Find returns the settings under every header with the title, or nil if there is none.
func Find(text, title string) Settings {
	var settings Settings
	for _, s := range Sections(text) {
		if s.Title == title {
			if settings == nil {
				settings = Settings{}
			}
			settings.add(s.Body)
		}
	}
	return settings
}

func (s Settings) add(body string) {
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if i := strings.IndexAny(line, "=:"); i > 0 && !isComment(line) {
			s[strings.ToLower(strings.TrimSpace(line[:i]))] = strings.TrimSpace(line[i+1:])
		}
	}
}

// Get returns a value as the Go SDK reads it: less any comment, and less a
// quote at each end.
func (s Settings) Get(name string) string {
	value := s[name]
	for _, comment := range []string{" #", " ;", "\t#", "\t;"} {
		value, _, _ = strings.Cut(value, comment)
	}
	return Unquote(value)
}

// Unquote drops the space around value, and then a matching quote at each end.
func Unquote(value string) string {
	value = strings.TrimSpace(value)
	if end := len(value) - 1; end > 0 && value[0] == value[end] && (value[0] == '"' || value[0] == '\'') {
		return value[1:end]
	}
	return value
}

func isComment(trimmed string) bool { return trimmed[0] == '#' || trimmed[0] == ';' }
