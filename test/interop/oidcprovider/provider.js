// Runs oidc-provider on loopback with rotation and reuse detection, and adds
// routes under /test/ that stand in for a person and an administrator.
//
//   node provider.js HOST:PORT ACCESS_TOKEN_SECONDS [PUBLIC_KEY]
//
// With a public key, in PEM, there is also a client "signer" that uses private_key_jwt.
import { createPublicKey } from 'node:crypto';
import Provider from 'oidc-provider';

const [address, seconds, publicKey] = process.argv.slice(2);
const scope = 'openid offline_access';
const accountId = 'user';

const client = (id, method, proof) => ({
  client_id: id,
  ...proof,
  token_endpoint_auth_method: method,
  grant_types: ['authorization_code', 'refresh_token', ...(proof ? ['client_credentials'] : [])],
  redirect_uris: ['http://127.0.0.1/callback'],
  scope: `${scope} read`,
});

const clients = [client('cli', 'none'), client('service', 'client_secret_basic', { client_secret: 'a secret: 100% +plus' })];
if (publicKey) {
  clients.push(client('signer', 'private_key_jwt', { jwks: { keys: [createPublicKey(publicKey).export({ format: 'jwk' })] } }));
}

const provider = new Provider(`http://${address}`, {
  clients,
  scopes: ['openid', 'offline_access', 'read', 'write'],
  features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id }) }),
  rotateRefreshToken: true,
  clockTolerance: 0,
  ttl: { AccessToken: Number(seconds), ClientCredentials: Number(seconds), Grant: 3600, IdToken: 3600, RefreshToken: 3600 },
});

const grants = [];
const accessTokens = [];
const spent = new Set();
const counts = { rotations: 0, reuses: 0 };
provider.on('access_token.saved', (token) => accessTokens.push(token));

const routes = {
  async '/test/login'({ client: clientId = 'cli' }) {
    const grant = new provider.Grant({ accountId, clientId });
    grant.addOIDCScope(scope);
    const grantId = await grant.save();
    grants.push(grant);
    const holder = await provider.Client.find(clientId);
    return new provider.RefreshToken({ accountId, client: holder, grantId, scope, gty: 'authorization_code' }).save();
  },
  async '/test/revoke-access-tokens'() {
    await Promise.all(accessTokens.splice(0).map((token) => token.destroy()));
    return '';
  },
  async '/test/revoke-grants'() {
    await Promise.all(grants.splice(0).map((grant) => grant.destroy()));
    return '';
  },
  '/test/counts': () => counts,
};

provider.use(async (ctx, next) => {
  if (routes[ctx.path]) {
    ctx.body = await routes[ctx.path](ctx.query);
    return;
  }
  await next();
  const sent = ctx.oidc?.params?.refresh_token;
  if (spent.has(sent)) {
    counts.reuses++;
  } else if (sent && ctx.status === 200 && ctx.body.refresh_token !== sent) {
    spent.add(sent);
    counts.rotations++;
  }
});

const [host, port] = address.split(':');
provider.listen(Number(port), host);
