package aws

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/credfresh/credfresh/internal/awsfile"
)

// The aws CLI reads [profile "dev"] as the profile dev, and itself writes
// [sso-session 'my sso']. The Go SDK takes the quotes for part of the name.

// misreadSections returns the sections of a file whose headers the SDK does not read as the CLI does.
func misreadSections(text string) (misread []awsfile.Section) {
	for _, s := range awsfile.Sections(text) {
		if s.SDKTitle() != s.Title {
			misread = append(misread, s)
		}
	}
	return misread
}

// canRespell reports whether a section may be given to the SDK under a plain
// header. Keys are never copied. Nor is the default profile, without which the
// SDK does not fail but runs as somebody else.
func canRespell(s awsfile.Section) bool {
	settings := s.Settings()
	return strings.Contains(s.Title, " ") && !strings.ContainsAny(s.Title, "#;") && s.Title != "profile default" &&
		settings["aws_secret_access_key"]+settings["aws_session_token"] == ""
}

// respell writes the misread sections of the config files to a private file,
// under plain headers. The caller removes it. path is empty if there are none.
func (f sharedFiles) respell() (path string, err error) {
	var plain strings.Builder
	for _, path := range f.config {
		text, _ := awsfile.Read(path) // a file that cannot be read has no sections
		for _, s := range misreadSections(text) {
			if canRespell(s) {
				fmt.Fprintf(&plain, "[%s]\n%s\n", s.Title, s.Body)
			}
		}
	}
	if plain.Len() == 0 {
		return "", nil
	}
	file, err := os.CreateTemp("", "credfresh-aws-config-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(plain.String())
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// misreadProfile returns an error that names a header of the profile which the SDK misreads, if there is one.
func (f sharedFiles) misreadProfile(profile string) error {
	for _, path := range f.all() {
		text, _ := awsfile.Read(path) // as above
		for _, s := range misreadSections(text) {
			if s.Title == "profile "+profile || s.Title == profile {
				return fmt.Errorf("%s %s", path, describeMisread(s))
			}
		}
	}
	return nil
}

func describeMisread(s awsfile.Section) string {
	header := s.Header[:strings.Index(s.Header, "]")+1]
	if strings.ContainsAny(s.Title, "#;") {
		return fmt.Sprintf("has %s, which the AWS SDK cannot read: choose a name with no # or ;", header)
	}
	return fmt.Sprintf("has %s, which the aws CLI reads and the AWS SDK does not: write [%s] alone on its line", header, s.Title)
}
