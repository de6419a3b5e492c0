"""This module chooses the virtual host, the file and the upstreams for a request, as Apache does."""

import posixpath
import re
from dataclasses import replace
from fnmatch import fnmatchcase
from urllib.parse import unquote

from handrail.diagnosis.collector import Collector
from handrail.diagnosis.findings import warning
from handrail.diagnosis.request.site import Site, binds, load, search
from handrail.diagnosis.storage import inside, walk_all
from handrail.facts.requests import Target, is_address
from handrail.facts.web_config import Directive, innermost, parse_apache


async def choose(ask: Collector, command: str, target: Target, address: str) -> Site:
    base, main = (
        ("/etc/apache2", "apache2.conf") if "apache2" in command else ("/etc/httpd", "conf/httpd.conf")
    )
    top = await load(ask, "".join(re.findall(r" -f ?(\S+)", command)[:1]) or main, parse_apache, base)
    site, name, uri = Site(), target.site_name, unquote(target.path.partition("?")[0])
    fits = [(binds(w, address, target.port), host) for host in top.all("virtualhost") for w in host.words]
    rivals = [host for fit, host in fits if fit == max(fit for fit, _ in fits) > 0]
    named = [host for host in top.all("virtualhost") if _answers_to(host, name)]
    blocks = [top, *([host for host in rivals if host in named] or rivals)[:1]]
    if blocks[-1] not in named and (named or len(rivals) > 1) and not is_address(name.strip("[]")):
        shown = [
            each for host in [*blocks[1:], *(named or rivals[1:])] for each in (host, *host.all("servername"))
        ]
        title = f"No virtual host for {address}:{target.port} names {name}, so the first one answers"
        site.findings.append(warning("virtual-host-default", name, title, [*map(str, shown)]))
    log = "".join(each.value for each in innermost(blocks, "errorlog")[-1:])
    site.log = posixpath.join(base, log.replace("${APACHE_LOG_DIR}", "/var/log/apache2"))
    site.certificate = next(iter(innermost(blocks, "sslcertificatefile")), None)
    every = [each for block in reversed(blocks) for each in block.children]
    aliases = [each for each in every if each.is_named("alias") and inside(uri, each.value)]
    if site_root := next(iter(aliases or innermost(blocks, "documentroot")[-1:]), None):
        path = posixpath.normpath(
            f"{site_root.words[-1]}/{uri.removeprefix(site_root.value if aliases else '')}"
        )
        indexes = [word for each in innermost(blocks, "directoryindex") for word in each.words] or [
            "index.html"
        ]
        walks = await walk_all(ask, [f"{path}/{index}" for index in indexes] if uri.endswith("/") else [path])
        site.root, site.file = site_root, next((p for p in walks if walks[p].end), next(iter(walks), ""))
    sections = _sections(blocks, site.file, uri)
    site.settings = [
        *blocks[1:],
        *(each for host in blocks[1:] for each in host.children if not each.children),
    ]
    if (rules := innermost(sections, "require")) and rules[0].words != ("all", "granted"):
        section = next(each for each in sections if rules[0] in each.children)
        said = replace(
            rules[0], words=(*rules[0].words, f"(in <{section.name} {section.value}>, for {site.file})")
        )
        site.reasons[403] = said
    for each in (found for block in (*blocks, *sections) for found in block.all("rewriterule")[:1]):
        ask.gap(str(each), "conditions and rewrites are not followed, so the request may go another way.")
    _forward(ask, site, every, sections, target)
    return site


def _answers_to(host: Directive, name: str) -> bool:
    words = (word for each in host.all("servername", "serveralias") for word in each.words)
    return any(fnmatchcase(name, re.sub(r"^\w+://|:\d+$", "", word.lower())) for word in words)


def _sections(blocks: list[Directive], file: str, uri: str) -> list[Directive]:
    """These apply in turn: directories from the shortest, then files, then locations."""
    found: list[Directive] = []
    for kind, text in (("directory", file), ("files", posixpath.basename(file)), ("location", uri)):
        sections = [each for block in blocks for each in block.all(kind, f"{kind}match") if each.words]
        for each in sorted(
            sections, key=lambda each: len(each.value) if each.is_named("directory") else 9999
        ):
            is_pattern, value = not each.is_named(kind) or each.value == "~", each.words[-1]
            if search(value, text) if is_pattern else fnmatchcase(f"{text}/", f"{value.rstrip('/')}/*"):
                found.append(each)
    return found


def _forward(
    ask: Collector, site: Site, every: list[Directive], sections: list[Directive], target: Target
) -> None:
    """A ProxyPass in a location wins over the first that fits outside, and that over a handler."""
    passes = [(s.value, each.value, each) for s in reversed(sections) for each in s.all("proxypass")]
    passes += [
        (each.value, each.words[1], each) for each in every if each.is_named("proxypass") and each.words[1:]
    ]
    passes = [found for found in passes if target.path.startswith(found[0]) and found[1]]
    handlers = [each for each in innermost(sections, "sethandler") if each.value.startswith("proxy:")]
    if passes and passes[0][1] != "!":
        (prefix, url, rule), site.file = passes[0], ""
    elif handlers:
        prefix, url, rule = "", handlers[0].value.removeprefix("proxy:"), handlers[0]
    else:
        return
    url, keeps_host = url + target.path.removeprefix(prefix), any(_keeps_host(each) for each in every)
    pools = [each for each in every if each.is_named("proxy") and inside(url, each.value)]
    members = [
        (m.value + url.removeprefix(p.value.rstrip("/")), m) for p in pools for m in p.all("balancermember")
    ]
    for to, named_in in members or [(url, rule)]:
        scheme, authority, path = re.findall(r"^(?:(\w+)://)?(unix:[^|]*|[^/]*)(.*)", to)[0]
        scheme = scheme if scheme in ("http", "https") else "tcp"
        like = replace(
            target, scheme=scheme, path=path or "/", host_header=target.authority if keeps_host else ""
        )
        site.forward(ask, authority, like, named_in)


def _keeps_host(directive: Directive) -> bool:
    return directive.is_named("proxypreservehost") and directive.value.lower() == "on"
