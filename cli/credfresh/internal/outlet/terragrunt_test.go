package outlet

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzOnlyTerragruntsOwnRoleIsFound(f *testing.F) {
	for _, seed := range []string{"", `iam_role = "other"`, "} /* {", `"\"{`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		assert.NotContains(t, terragruntRoleIn(text), "\n")
		quoted, _ := json.Marshal(text)
		hcl := "inputs = {\n iam_role = " + string(quoted) + "\n}\n# " + string(quoted) + "\niam_role = local.role\r\n"
		assert.Equal(t, "local.role", terragruntRoleIn(hcl))
	})
}
