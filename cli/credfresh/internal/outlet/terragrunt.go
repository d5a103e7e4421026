package outlet

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/internal/pattern"
)

// maxTerragruntEntries bounds what the search for iam_role adds to the start.
const maxTerragruntEntries = 1000

var (
	terragruntRoleFlag = pattern.Lazy(`--(iam-assume-role|terragrunt-iam-role)([=\s]|$)`)
	terragruntDirFlag  = pattern.Lazy(`--(?:terragrunt-)?working-dir[=\s]+["']?([^\s"']+)`)
	terragruntRoleLine = pattern.Lazy(`^\x{FEFF}?\s*iam_role\s*=\s*(.*)`)
	terragruntGetEnv   = pattern.Lazy(`get_env\(\s*"(\w+)"`)
	terragruntWord     = pattern.Lazy(`(^|[\s/\\])terragrunt(\.exe)?(\s|$)`)

	hclStringOrComment = pattern.Lazy(`"(?:[^"\\\n]|\\.)*"|(?:#|//).*|(?s:/\*.*?\*/)`)
)

// warnOfTerragruntRole speaks up if terragrunt is going to assume a role. It
// does so once, and hands Terraform keys that nobody renews.
func warnOfTerragruntRole(args []string) {
	if len(args) == 0 {
		return
	}
	if where := terragruntRole(args); where != "" {
		message.Say(where + " makes terragrunt give Terraform fixed keys, which cannot be renewed; switch it off, and let --aws-role or a credential's role assume the role")
	}
}

// terragruntRole returns where a role is set, or "" if it cannot tell of one.
func terragruntRole(args []string) string {
	commandLine := strings.Join(args, " ")
	for _, name := range []string{"TG_IAM_ASSUME_ROLE", "TERRAGRUNT_IAM_ROLE"} {
		if os.Getenv(name) != "" {
			return name
		}
	}
	if match := terragruntRoleFlag().FindStringSubmatch(commandLine); match != nil {
		return "--" + match[1]
	}
	dir := cmp.Or(os.Getenv("TG_WORKING_DIR"), os.Getenv("TERRAGRUNT_WORKING_DIR"), ".")
	if match := terragruntDirFlag().FindStringSubmatch(commandLine); match != nil {
		dir = match[1]
	}
	// Under make or a script, only a unit's own folder shows that terragrunt will run.
	if _, err := os.Stat(filepath.Join(dir, "terragrunt.hcl")); err != nil && !terragruntWord().MatchString(commandLine) {
		return ""
	}
	for _, path := range terragruntFiles(dir) {
		if isInForce(terragruntRoleIn(readHCL(path)), terragruntWord().MatchString(args[0])) {
			return "iam_role in " + path
		}
	}
	return ""
}

// terragruntFiles lists the units below terragrunt's working folder, and the files above
// it that they may include.
func terragruntFiles(start string) (files []string) {
	entries := 0
	_ = filepath.WalkDir(start, func(path string, entry fs.DirEntry, _ error) error { // what cannot be read earns no warning
		switch entries++; {
		case entry == nil || entries > maxTerragruntEntries:
			return filepath.SkipAll
		case entry.IsDir() && path != start && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case filepath.Ext(path) == ".hcl":
			files = append(files, path)
		}
		return nil
	})
	for dir, _ := filepath.Abs(start); dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		files = append(files, filepath.Join(dir, "root.hcl"), filepath.Join(dir, "terragrunt.hcl"))
	}
	return files
}

func readHCL(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	text, _ := os.ReadFile(path) // terragrunt reports a file that cannot be read
	return string(text)
}

// isInForce reports whether an expression is known to give a role. A variable may
// switch it off, as in the manual's recipe, and a wrapper may set that variable.
func isInForce(role string, unwrapped bool) bool {
	variables := terragruntGetEnv().FindAllStringSubmatch(role, -1)
	if variables == nil {
		return role != "" && role != `""` && role != "null"
	}
	isSet := func(match []string) bool { return os.Getenv(match[1]) != "" }
	return unwrapped && strings.Contains(role, "arn:") && !slices.ContainsFunc(variables, isSet)
}

// terragruntRoleIn returns the first line of iam_role's expression. One in a
// block, such as inputs or locals, is another setting.
func terragruntRoleIn(hcl string) string {
	code := hclStringOrComment().ReplaceAllStringFunc(hcl, func(match string) string {
		if match[0] != '"' {
			return ""
		}
		return strings.ReplaceAll(strings.ReplaceAll(match, "{", ""), "}", "")
	})
	depth := 0
	for line := range strings.Lines(code) {
		if match := terragruntRoleLine().FindStringSubmatch(line); match != nil && depth == 0 {
			return strings.TrimSpace(match[1])
		}
		depth += strings.Count(line, "{") - strings.Count(line, "}")
	}
	return ""
}
