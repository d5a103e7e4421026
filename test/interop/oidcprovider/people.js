// Runs oidc-provider over TLS on loopback, for the command's login and logout. Refresh tokens
// rotate, and the reuse of one revokes the login.
//
//   node people.js HOST:PORT TOKEN_SECONDS CERTIFICATE_FILE KEY_FILE
//
// The provider's own pages load fonts from the internet, so it has plain ones instead. On the last,
// a person types a name and allows the login, or types a reason and refuses it.
import { createPublicKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';

const [address, seconds, certificateFile, keyFile] = process.argv.slice(2);
const [cert, key] = [readFileSync(certificateFile), readFileSync(keyFile)];

const client = (id, method, proof) => ({
  client_id: id,
  ...proof,
  token_endpoint_auth_method: method,
  application_type: 'native',
  grant_types: ['authorization_code', 'refresh_token', 'urn:ietf:params:oauth:grant-type:device_code'],
  redirect_uris: ['http://127.0.0.1/callback'],
});

const page = (body) => `<!doctype html><title>Issuer</title>${body}`;
const withButton = (form, id) => page(`${form}<button id="${id}" onclick="document.forms[0].submit()">Go on</button>`);

const provider = new Provider(`https://${address}`, {
  clients: [
    client('cli', 'none'),
    client('confidential', 'client_secret_basic', { client_secret: 'a secret: 100% +plus' }),
    client('signer', 'private_key_jwt', { jwks: { keys: [createPublicKey(key).export({ format: 'jwk' })] } }),
  ],
  features: {
    devInteractions: { enabled: false },
    revocation: { enabled: true },
    deviceFlow: {
      enabled: true,
      userCodeInputSource: (ctx, form) => void (ctx.body = withButton(form, 'enter')),
      userCodeConfirmSource: (ctx, form) => void (ctx.body = withButton(form, 'confirm')),
      successSource: (ctx) => void (ctx.body = page('The device is logged in.')),
    },
  },
  renderError: (ctx, out) => void (ctx.body = JSON.stringify(out)),
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id }) }),
  rotateRefreshToken: true,
  clockTolerance: 0,
  ttl: { AccessToken: Number(seconds), IdToken: Number(seconds), DeviceCode: 600, Grant: 3600, Interaction: 600, RefreshToken: 3600, Session: 3600 },
});

const spent = new Set();
const counts = { rotations: 0, reuses: 0 };

async function interact(ctx) {
  const { params } = await provider.interactionDetails(ctx.req, ctx.res);
  const form = new URLSearchParams(await text(ctx.req));
  let result = { error: 'access_denied', error_description: form.get('text') };
  if (form.has('allow')) {
    const accountId = form.get('text');
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    result = { login: { accountId }, consent: { grantId: await grant.save() } };
  }
  ctx.status = 303;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
}

provider.use(async (ctx, next) => {
  if (ctx.path === '/test/counts') {
    ctx.body = counts;
  } else if (ctx.path.startsWith('/interaction/') && ctx.method === 'GET') {
    ctx.body = page('<form method="post"><input name="text"><button name="allow">Allow</button><button name="refuse">Refuse</button></form>');
  } else if (ctx.path.startsWith('/interaction/')) {
    await interact(ctx);
  } else {
    await next();
    const sent = ctx.oidc?.params?.refresh_token;
    if (spent.has(sent)) {
      counts.reuses++;
    } else if (sent && ctx.status === 200 && ctx.body.refresh_token !== sent) {
      spent.add(sent);
      counts.rotations++;
    } else if (ctx.body?.device_code) {
      ctx.body.interval = 1; // or the client waits for 5 seconds
    }
  }
});

const [host, port] = address.split(':');
createServer({ cert, key }, provider.callback()).listen(Number(port), host);
