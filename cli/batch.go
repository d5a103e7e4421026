package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
)

func isBatch(path string) bool {
	ext := strings.ToLower(filepath.Ext(path))
	return ext == ".cmd" || ext == ".bat"
}

// batchLine returns the command line on which cmd.exe runs a batch file.
//
// Quotes protect spaces and parentheses. They do not stop variables from being
// expanded, and the file may drop them before it uses an argument, so one that
// holds an operator is refused.
func batchLine(path string, args []string) (string, error) {
	if strings.ContainsAny(path, `"%`) {
		return "", errors.New(`the path of a batch file cannot hold " or %`)
	}
	var line strings.Builder
	line.WriteString(`cmd.exe /d /e:on /v:off /s /c ""` + path + `"`)
	for i, arg := range args {
		if strings.ContainsAny(arg, `"%!^&|<>`) || strings.ContainsFunc(arg, unicode.IsControl) {
			return "", fmt.Errorf(`argument %d holds a control character or one of "%%!^&|<>, which a batch file cannot be given safely`, i+1)
		}
		if arg != "" && !strings.ContainsFunc(arg, needsQuotes) {
			line.WriteString(" " + arg)
			continue
		}
		// Backslashes are doubled before a quote, or the program behind the
		// batch file would take them to escape it.
		trailing := arg[len(strings.TrimRight(arg, `\`)):]
		line.WriteString(` "` + arg + trailing + `"`)
	}
	return line.String() + `"`, nil
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:@", r)
}
