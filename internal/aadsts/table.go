package aadsts

// The table sorts the numbers in Microsoft's reference, "Microsoft Entra
// authentication and authorization error codes", that a request for a token can
// meet, and adds those of federated credentials and app roles, which it lacks.
// It leaves out SAML, signing out, changing a password and the browser's
// prompts. The sorting and the advice are model-labelled.

const (
	badCertificate = 700027
	badCredentials = 70002 // "Error validating credentials", often before the real number
)

const adviceSignInLog = "look up the refusal in the application's sign-in log in Microsoft Entra"

type row struct {
	meaning Meaning
	advice  string
	numbers []int
}

var table = []row{
	// Entra, or a service behind it, is failing.
	{Transient, "", []int{
		40010, 50000, 50033, 50087, 50166, 70012, 80001, 80002, 80005, 80014, 90006, 90012, 90024, 90033,
		90090, 90091, 220501, 230109, 501621,
	}},
	// Like 50166, these say that Entra could not reach the OIDC token's issuer.
	{Transient, "", []int{90061, 501661}},
	// A new federated credential takes a while to reach every region.
	{Transient, "if this lasts, check the application's federated credential", []int{70021}},
	{Throttled, "", []int{50088, 50196, 90055}},

	// The grant or the session is over.
	{LoginEnded, "", []int{
		16000, 16001, 16002, 40008, 40009, 40015, 50058, 50085, 50089, 50099, 50132, 50133, 50139, 50143, 50168,
		50173, 50197, 51006, 54005, 70000, 70008, 70018, 70019, 70043, 81004, 81010, 90086, 130004, 130005,
		130006, 140001, 160021, 700005, 700020, 700082, 700084, 1000000, 1000002,
	}},
	// The login asks for a password, a second factor or consent.
	{LoginEnded, "", []int{
		50015, 50055, 50056, 50064, 50072, 50074, 50076, 50078, 50079, 50125, 50126, 50135, 50140, 50144,
		50158, 50180, 50199, 52004, 53004, 65004, 9002341,
	}},
	// Conditional Access wants proof of the device, which a new login can give.
	{LoginEnded, "", []int{50005, 50097, 50127, 50129, 50131, 50155, 50187, 53000, 53001, 53010, 130007, 130008, 135011}},

	{SecretEnded, "create a new client secret for the application", []int{7000222}},
	{AssertionEnded, "supply a new OIDC token, or let the job fetch its own from GitHub Actions or Azure Pipelines", []int{700024}},
	{AssertionEnded, "supply a new token of the user on whose behalf the application acts", []int{500133}},

	{Misconfigured, "check the client secret, which is the secret's value and not its ID", []int{badCredentials, 7000215, 7000218}},
	{Misconfigured, "check that the certificate is registered for the application", []int{50012, 50017, 50032, 50048, badCertificate, 700030}},
	{Misconfigured, "give the application a federated credential with the OIDC token's issuer, subject and audience", []int{
		70025, 700211, 700212, 700213, 700222, 700223, 700229, 700236, 700238, 7002131, 7002137, 7002138,
	}},
	{Misconfigured, "check the client ID, and that the application is enabled in that tenant", []int{
		50194, 70001, 90099, 700011, 700016, 700025, 1000031, 7000112, 7000114, 7000229,
	}},
	{Misconfigured, "check the tenant, and that it is in this cloud", []int{
		50049, 50059, 50128, 90002, 90019, 90038, 90043, 90051, 90124, 90130, 900023, 900382, 900432, 1000104, 9001023, 9002332,
	}},
	{Misconfigured, "check the scope, and that its resource exists in the tenant", []int{
		28002, 28003, 50001, 70011, 90009, 500011, 500014, 501461, 650052, 650054, 650057, 700022, 700023, 901002, 1002012,
	}},
	{Misconfigured, "ask the resource's owner to assign an app role to this application or user", []int{50105, 501051}},
	{Misconfigured, "ask an administrator to grant consent to the application", []int{65001, 65002, 65005, 90008, 90094, 90095, 650056}},
	{Misconfigured, "ask an administrator which access policy blocks this sign-in", []int{
		50002, 50177, 50178, 53002, 53003, 80012, 90123, 500021, 500022, 500212, 500213, 530032, 530035,
	}},
	{Misconfigured, "ask an administrator to unblock the account", []int{50053, 50057, 53011, 54000, 530034}},
	{Misconfigured, "check that the account belongs to that tenant", []int{16003, 50014, 50020, 50034, 51004, 90072, 500208}},
	// The request is malformed, or the resource's registration is.
	{Misconfigured, "", []int{
		50003, 50006, 50007, 50010, 50013, 50027, 50029, 50050, 50120, 50124, 50146, 51000, 70003, 90004, 90013,
		90014, 90015, 90016, 90023, 90027, 90036, 90056, 90092, 90093, 90100, 90102, 90117, 90121, 100007,
		221000, 240002, 900144, 900384, 900561, 9002313,
	}},
}

var byNumber = func() map[int]row {
	rows := map[int]row{}
	for _, r := range table {
		for _, number := range r.numbers {
			rows[number] = r
		}
	}
	return rows
}()
