package azuresdk_test

import (
	"fmt"
	"log"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"

	"github.com/credfresh/credfresh/azure"
)

// The manual's first snippet, with a generated client.
func Example() {
	config, err := azure.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	cred, err := azure.NewCredential(config)
	if err != nil {
		log.Fatal(err)
	}
	defer cred.Close()

	options := &arm.ClientOptions{AuxiliaryTenants: config.AuxiliaryTenants}
	options.Cloud = config.ClientOptions.Cloud
	options.PerRetryPolicies = []policy.Policy{cred.Policy()}
	client, err := armresources.NewClient(config.SubscriptionID, cred, options)

	fmt.Println(client != nil, err)
}
