--
-- PostgreSQL database dump
--

\restrict NKhhJ1fBjgY9Bwnkb4Bg7uLWghNaHcx3mIw5xYi85SpPD9cTifoELggVWhrjawi

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: stem(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.stem(term text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ SELECT coalesce((ts_lexize('pg_catalog.english_stem', term))[1], term) $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: anchors; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.anchors (
    key text NOT NULL,
    node text NOT NULL
);


--
-- Name: conversations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.conversations (
    id text NOT NULL,
    tenant text NOT NULL,
    label text NOT NULL,
    upstream text NOT NULL,
    model text NOT NULL,
    adapter text NOT NULL,
    opening text,
    forked_from text,
    head text NOT NULL,
    retry_from text,
    started bigint NOT NULL,
    updated bigint NOT NULL,
    requests bigint DEFAULT 0 NOT NULL,
    folds bigint DEFAULT 0 NOT NULL,
    sent_tokens bigint DEFAULT 0 NOT NULL,
    cache_read_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    baseline_tokens bigint DEFAULT 0 NOT NULL,
    cost double precision DEFAULT 0 NOT NULL,
    baseline_cost double precision DEFAULT 0 NOT NULL,
    dollars_saved double precision
);


--
-- Name: documents; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.documents (
    id bigint NOT NULL,
    digest text NOT NULL
);


--
-- Name: documents_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.documents ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.documents_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: journal_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.journal_format (
    version bigint NOT NULL
);


--
-- Name: nodes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.nodes (
    id text NOT NULL,
    parent text,
    conversation text NOT NULL,
    "time" bigint NOT NULL,
    events text NOT NULL,
    checksum text NOT NULL,
    bill text
);


--
-- Name: parts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.parts (
    digest text NOT NULL,
    content text NOT NULL
);


--
-- Name: terms; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.terms (
    document bigint NOT NULL,
    length bigint NOT NULL,
    passage tsvector NOT NULL
);


--
-- Data for Name: anchors; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.anchors (key, node) FROM stdin;
7b9dddbc41ddb1ca1f7201d303462335	bfb02fc4683d8725b3a7f3ba01a7eb71
8aa066698e1130c5d5bb28ce8ddb1bb5	bfb02fc4683d8725b3a7f3ba01a7eb71
734e623cdcc2db857912aad0ccb59940	bfb02fc4683d8725b3a7f3ba01a7eb71
a6941c5f44f4e77d472b754291da635b	bfb02fc4683d8725b3a7f3ba01a7eb71
bacebc899acfe1445310fd1c72076aed	e0c0910b504f090877384bb7427efaea
35024bd3dc6d2a5108701c3456e4058b	e0c0910b504f090877384bb7427efaea
6c3856481352200e7900406f01f35c55	e0c0910b504f090877384bb7427efaea
1acce4431d379034f5840b003a54e93a	e0c0910b504f090877384bb7427efaea
1aee95ba38cda7e443c636bcd86dbd4e	23b1b5b20e34f8041b68b97b5ffbebc4
ded0181451648616558362cd15b68ac4	23b1b5b20e34f8041b68b97b5ffbebc4
cd9e460260a3a94c2ecb9a5a6342b3b6	23b1b5b20e34f8041b68b97b5ffbebc4
ec693578ab3795117fc9515171723231	23b1b5b20e34f8041b68b97b5ffbebc4
f44983f6a333bf117e84421bf5c6b375	e7f4491d55de8e5f613297e953ae153e
ba425e5527121e6314014d8e3d336a1f	e7f4491d55de8e5f613297e953ae153e
fb66a633a1b0c0d368bf763f64a377b6	e7f4491d55de8e5f613297e953ae153e
8d428804bedf82e8a79333497dfd3bde	e7f4491d55de8e5f613297e953ae153e
21c076a17368bf826a40f4dff312cc8d	46122c99ccf6333ff4f22b554d568a40
f1e8b166d17267c2249ba17e85862782	46122c99ccf6333ff4f22b554d568a40
6a27b2492c1fa0464158a8ead9299b94	46122c99ccf6333ff4f22b554d568a40
2d129e3107a2fcbecaa81b8b79bd671f	46122c99ccf6333ff4f22b554d568a40
6c8258a6b9932d329e34e43048641c6f	46122c99ccf6333ff4f22b554d568a40
6a80d8141822106434fc0b5bc68b7757	a9e0ce14aabe0b29761fd40221e25b91
e8db3cc7035c63c669486629842b1771	a9e0ce14aabe0b29761fd40221e25b91
ebfcfd11544fdce5eb1767bc5c1f6f06	a9e0ce14aabe0b29761fd40221e25b91
cc0e4fd34df448cc2b560cbc6350b579	a9e0ce14aabe0b29761fd40221e25b91
d9abe89b03bf56af6746f7172849fa13	a9e0ce14aabe0b29761fd40221e25b91
46b116d3e2a24b4c6b9c790dd6d31dd0	ae9bf5293d866787f99f0bc6ddb1e736
4e94a67d8e3ea52b430d2b2f06c55201	ae9bf5293d866787f99f0bc6ddb1e736
af9380593ebc8fe47cf415a716852144	ae9bf5293d866787f99f0bc6ddb1e736
719ab60248bfb322d7c2b9a2230971d8	ae9bf5293d866787f99f0bc6ddb1e736
92e2b5882a123c5511406fa957685225	86487143219e8db533e0e744622a0bf4
f1368bc7dc42bfbf9ec61fd5ddfa4c3f	86487143219e8db533e0e744622a0bf4
f6e91bab9bc0464aadfbb51d059558e5	86487143219e8db533e0e744622a0bf4
4d3c39dd02c261a6aaa02f4d13c8188c	86487143219e8db533e0e744622a0bf4
e81b6a75342cb9dd1463e8a4feb3a1ae	548071f359b8ec10b7c3c30893ed6ab9
1ae4d800514b13f8c335612c9ea8c370	548071f359b8ec10b7c3c30893ed6ab9
b2bccdd6dcffaccb1f0fac5e70514ec9	548071f359b8ec10b7c3c30893ed6ab9
dcc336ce9fb217bc7a2f2b7fe73c85d0	548071f359b8ec10b7c3c30893ed6ab9
788e633df08a82b23b85cefa65f9a331	fe38dc8d703d1362d292ad43105128dd
7e769e41273d8b8d82b74e6fb62d23ab	fe38dc8d703d1362d292ad43105128dd
8b07cf2f432257a183c81f51484ec036	fe38dc8d703d1362d292ad43105128dd
e046b5649da49968c9943c396d29f393	fe38dc8d703d1362d292ad43105128dd
9bea1d844f591dd3c65f9bc7a7aecd7a	a6c865019ccbf1e01c28d66730e4fe67
7ea14d1a7fe1a4da18e9048747a3cd6d	a6c865019ccbf1e01c28d66730e4fe67
298b74923f4302a5631252013e70a20d	a6c865019ccbf1e01c28d66730e4fe67
7b846bf96923389a95c2d77e5c8e8a5a	a6c865019ccbf1e01c28d66730e4fe67
7301a856db0e5c8765863ef0d8c567f8	a6c865019ccbf1e01c28d66730e4fe67
e4a1b4910d36aad34e9cb1ed67263855	68c9d244661920b48c3627bde59ce2bb
8fb07f02f1632749b1af779f80dbef89	68c9d244661920b48c3627bde59ce2bb
32f3c5446c683759ed3885300603be5d	68c9d244661920b48c3627bde59ce2bb
6d21c30bd8dcd0a9cfa987c558db0299	68c9d244661920b48c3627bde59ce2bb
f5a3c8658dc226a442a51c722cc6f9a4	68c9d244661920b48c3627bde59ce2bb
36515feebdf2d12061cd47b3c5933baf	2e80fdfb094e92bcfedf03cd2fe21678
1cd534c96682b9ba3155a4626a569d23	2e80fdfb094e92bcfedf03cd2fe21678
8d40e865f8fcd8f057052c32d0786355	2e80fdfb094e92bcfedf03cd2fe21678
70a2a3334bcd55cd8efde78f844e22d7	2e80fdfb094e92bcfedf03cd2fe21678
dd3da95cf53466dc0326487a38a2872c	f28109e1227d8ea7c371d57f7d123879
a377197334fea32eec9e9098b169831d	f28109e1227d8ea7c371d57f7d123879
b8d3dba0c0d96b54dd8bf7966e7e4697	f28109e1227d8ea7c371d57f7d123879
8eca07ded9d024d57e692b0cf8d6205a	f28109e1227d8ea7c371d57f7d123879
0de3712447a9d8d5d7ac4969402e83ca	12f5acaff35181e058682155fa579008
48a54ab4b9f70f69b16dee61f23b0c52	12f5acaff35181e058682155fa579008
59e4dadd080a2e2b2d6ebb1bb788a6fa	12f5acaff35181e058682155fa579008
3889a54e932f7d76807d03ae2fe82c83	12f5acaff35181e058682155fa579008
9f1da951f170ba26863a75ec10367f7b	e960e6343bed9053185955f61ca161cb
2c370cf5cf81971cf0efc122dabeec89	e960e6343bed9053185955f61ca161cb
7a7008c2b237a3e506717303f2c44430	e960e6343bed9053185955f61ca161cb
edf3e5a1ad6c83568ab749b262760313	e960e6343bed9053185955f61ca161cb
40dd74f0550e0731f292a2334f00d99a	81b0fa29d3bc0414a2c48ba5e878d89b
845ad57b648829c8c70e8ee085e7a5fa	81b0fa29d3bc0414a2c48ba5e878d89b
eaa5cfb539392ab083b2507c1aedc714	81b0fa29d3bc0414a2c48ba5e878d89b
ec568bce600adc1e924f41270dd51c4e	81b0fa29d3bc0414a2c48ba5e878d89b
e0c70b9b6e4336190a8b67f80b29256a	81b0fa29d3bc0414a2c48ba5e878d89b
9e93ba0ef5f8f7eb7b51a26b4deee91f	af2c500ea1b88325ab42e43ff812874a
e2771e11f62e70d8b308a76e4c94b144	af2c500ea1b88325ab42e43ff812874a
b83cac53012db0a77fe2c2634570cd17	af2c500ea1b88325ab42e43ff812874a
c1126eb9dea9aaad5cc5963a422c241a	af2c500ea1b88325ab42e43ff812874a
76d620640133cd5d86e21f39b7a0daa7	af2c500ea1b88325ab42e43ff812874a
e933ef97d05ebdd6ace817d26eca9d45	4db50f74f501d1cb61aacc1c3526a07d
11c4944328fdc30cdddee4f625affd40	4db50f74f501d1cb61aacc1c3526a07d
b9f9e23f212b434e7af3c712b760370f	4db50f74f501d1cb61aacc1c3526a07d
fc083a220066acf726d628468c85e603	4db50f74f501d1cb61aacc1c3526a07d
19e3966a9760e98ac7209c67596bbc9a	26180141bc9e38de453ea6104f45df04
ae66b9f97a81d9980015d00cfe90e37e	26180141bc9e38de453ea6104f45df04
1d9b59b166e17ca997f58dc52384b959	26180141bc9e38de453ea6104f45df04
3ac8587a195f7da175fc4e7994836ba5	26180141bc9e38de453ea6104f45df04
2256c053275774f8293c0c9b0dab7626	b3376893f70d6617c36a8a63f3d527e1
45b4ea3ef78875df5de6aef5bdc26c31	b3376893f70d6617c36a8a63f3d527e1
ca4b7a5b2270c784bf2b8d3810399bac	b3376893f70d6617c36a8a63f3d527e1
1e51274c7f88654ea18a184654418f76	b3376893f70d6617c36a8a63f3d527e1
d70fc650632daf749995a1a97d950392	6786741322c45035cf9788b3e270cdc9
2126ac7f81feedaa1c6481b695478cea	6786741322c45035cf9788b3e270cdc9
263e13253938d85bf940f2f93629fd9a	6786741322c45035cf9788b3e270cdc9
0d2bb58cfa56dc7227f820ee857aec9e	6786741322c45035cf9788b3e270cdc9
65d48d257967f758be7c7cef66f0cff8	0348249847af681c94b5a9bcc8dec3ca
4c830b240ba4b41fe1338447360a4e80	0348249847af681c94b5a9bcc8dec3ca
246d3b879995116424187a99faa02586	0348249847af681c94b5a9bcc8dec3ca
637a7d73ec9649821face5eab1c025ae	0348249847af681c94b5a9bcc8dec3ca
514b0053a5d4f29f68eebcb897ba331c	0348249847af681c94b5a9bcc8dec3ca
43e1452d2964d1e846588713b159f051	03f190cd92fe72ec82a3209db1d15487
1d408546bf5688cc4cc9d2492f4ef740	03f190cd92fe72ec82a3209db1d15487
901f6349d878541aa1f7f62ce7f89086	03f190cd92fe72ec82a3209db1d15487
bcf0dbd6be3b6ef3b51a254811cd7f1c	03f190cd92fe72ec82a3209db1d15487
3a62e15a3b2bc71aab72130e9a3a9222	03f190cd92fe72ec82a3209db1d15487
1961173844d5d07c2ec2f941a9c24d94	40cf50d01c2265a49414f1111cab4e37
ccab9bf6883f2b650fea5cc67c1c7f0d	40cf50d01c2265a49414f1111cab4e37
06df1f40e194d38392270bbda0ffbd5f	40cf50d01c2265a49414f1111cab4e37
eb399d161ff0e91f795fd4cba4b3c4cc	c1df9fdf4e4452f697ceff4a78160abd
372b1530be32815f50aaeca8d8fd40da	c1df9fdf4e4452f697ceff4a78160abd
f16ca39a276c73bc8624d4bd7c8c6fbe	c1df9fdf4e4452f697ceff4a78160abd
033f582fdb0d035a0ffde891148b0f16	266f839007d4b510bbdbbde301a8eea9
2090ffb2614ac3b6c156e5e56a30d21e	266f839007d4b510bbdbbde301a8eea9
2e05c9b41eaf8bdacca8e79248e96ca6	266f839007d4b510bbdbbde301a8eea9
b28816acd57a5c0fe0689b70908058d6	266f839007d4b510bbdbbde301a8eea9
6b8440d4fb1e9ba824c82fe69ab4354d	18f3c70a6c4357a414956edfdb7c6153
9f32d2083336d9221c9dd11fb10fcc20	18f3c70a6c4357a414956edfdb7c6153
a6a8bd3245a95bc78f68c1402f2bb1ee	18f3c70a6c4357a414956edfdb7c6153
9771600bdc925d8b15f123fad0757bef	18f3c70a6c4357a414956edfdb7c6153
8a66b160a2dcd3317858e857435c237f	b96fe7937637f553ba4926949d812936
74e081cfbe3f7565416eafe6f25d436f	b96fe7937637f553ba4926949d812936
33424e66c17ebacb98158bea95b477d7	b96fe7937637f553ba4926949d812936
566d390a70f2e124c33a0232f5ec3a2e	b96fe7937637f553ba4926949d812936
26341933d42617e6919bf711154b9c66	bcb8b11e7ceba4452be255f2de0eff50
7ca8c5e1d8374bffcd76d05af7b52bbe	bcb8b11e7ceba4452be255f2de0eff50
892c64221c6f70c38f8c7a2330846d19	bcb8b11e7ceba4452be255f2de0eff50
b78c95539aa62ff850757eb20857144f	7200be8da77d5113c4315deb7e5af39e
44d3e1ec3e1b3b58239038d57e6f8156	7200be8da77d5113c4315deb7e5af39e
a31da30f22d749e5c62a43ef1dcfc9cf	7200be8da77d5113c4315deb7e5af39e
4de7a3ca74f34ea3500104a16f8a66d6	53731235eff244e9e6d8cdc0c126e603
b049eae95b90efe77e1850b99e1e8351	53731235eff244e9e6d8cdc0c126e603
2a42781ea58316c4d35b4dc915a9302f	53731235eff244e9e6d8cdc0c126e603
\.


--
-- Data for Name: conversations; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.conversations (id, tenant, label, upstream, model, adapter, opening, forked_from, head, retry_from, started, updated, requests, folds, sent_tokens, cache_read_tokens, output_tokens, baseline_tokens, cost, baseline_cost, dollars_saved) FROM stdin;
35e9bebd078ef84d	local		http://127.0.0.1:48833	gpt-sim	openai-chat	f2b90220df6cc2a1bd6090f158afd817	\N	68c9d244661920b48c3627bde59ce2bb	\N	1799081320681	1799081320716	6	1	4919	3691	89	1531	2042.1	908.2	\N
2405762bb14bba30	local		http://127.0.0.1:55181	claude-sim	anthropic	f2b90220df6cc2a1bd6090f158afd817	\N	a9e0ce14aabe0b29761fd40221e25b91	\N	1799081320563	1799081320677	6	1	4655	3460	89	1387	2284.75	1021.6500000000001	\N
305966ee8d8cc030	local		http://127.0.0.1:36215	gpt-sim	openai-responses	f2b90220df6cc2a1bd6090f158afd817	\N	af2c500ea1b88325ab42e43ff812874a	\N	1799081320722	1799081320760	6	1	4911	3684	89	1609	2040.4	915.1	\N
35036ec89fb0915f	local		http://127.0.0.1:33397	gemini-sim	gemini	f2b90220df6cc2a1bd6090f158afd817	\N	03f190cd92fe72ec82a3209db1d15487	\N	1799081320768	1799081320815	6	1	4615	3425	89	1371	1977.5	888.6000000000001	\N
273b157c35e976f6	local		http://127.0.0.1:55181	claude-sim	anthropic	f2b90220df6cc2a1bd6090f158afd817	2405762bb14bba30	40cf50d01c2265a49414f1111cab4e37	\N	1799081320822	1799081320824	1	0	1479	355	3	807	1455.5	1023.75	\N
ec2b3a65700f4253	local		http://127.0.0.1:55181	claude-sim	anthropic	f2b90220df6cc2a1bd6090f158afd817	2405762bb14bba30	c1df9fdf4e4452f697ceff4a78160abd	\N	1799081320827	1799081320838	1	0	1539	375	3	1095	1507.5	1383.75	\N
53731235eff244e9	local		http://127.0.0.1:49957	gpt-sim	openai-chat	f2b90220df6cc2a1bd6090f158afd817	\N	53731235eff244e9e6d8cdc0c126e603	\N	1799081320906	1799081320906	1	0	1422	1422	2	1090	152.20000000000002	119	\N
bcb8b11e7ceba445	local		http://127.0.0.1:49957	gpt-sim	openai-chat	f2b90220df6cc2a1bd6090f158afd817	\N	bcb8b11e7ceba4452be255f2de0eff50	\N	1799081320894	1799081320894	1	0	1939	1939	2	1609	203.9	170.9	\N
7200be8da77d5113	local		http://127.0.0.1:49957	gpt-sim	openai-chat	f2b90220df6cc2a1bd6090f158afd817	\N	7200be8da77d5113c4315deb7e5af39e	\N	1799081320903	1799081320903	1	0	905	905	2	562	100.5	66.2	\N
\.


--
-- Data for Name: documents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.documents (id, digest) FROM stdin;
1	32561b22303ec2ca34923294bf67b7ac
2	d667dba0db262f2c50aa89367842a331
3	dfb1fe70ab16b038894185b389eea03b
4	0031b88c6ffbbf2089a4890f3ed42f76
5	632d98cc29a14f7b03317e812f603eef
6	3a771bb77c7fd62b61170d404b32dae9
7	9bcc4ad0d8b7b51ae93210fc92f6537a
8	21d459b475adbcc37ce820fa695b4370
9	3bac3ce6f1ae3a272da25403fb89742e
10	271047fa880f1ea1b86dc9ed263200b9
11	78f00994141c8d8826c2cc7f86989050
12	6706d3239cad24c85f82a65f2c3aeddb
13	30071e31f073f2dfe75dea1e4c0321c0
14	58c4cab0ef15acab7e1984c33455e312
15	9b6d2fb9ef47e6daac02227354b9157a
16	acd21477d7640e08e64f99f674dd4389
17	651c2a2bfffc03d75fe89aa8e8609cfa
18	8c4007e6d64ff7f7e8f1e91fb8637e04
19	c4963271e209e1e78c7979cda2617eef
20	d47d5fa2b60db12b2e9381abc4bf7065
21	2125f472b110d0d60dfe80f1d8bbd154
22	a631925961f97b411a50490638c6b82c
23	41ae51df4d27d8de866dc5da00683ba2
24	4e3aae6f598ae8b91fd99ea9c2311520
25	cd7996768ed5e00e92a9d530b1a708b9
26	b1bca16e9b04d0c29dfa6a05aec7dec8
\.


--
-- Data for Name: journal_format; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.journal_format (version) FROM stdin;
1
\.


--
-- Data for Name: nodes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.nodes (id, parent, conversation, "time", events, checksum, bill) FROM stdin;
2405762bb14bba30620dc592fe89d8e8	\N	2405762bb14bba30	1799081320563	[{"message":{"step":1,"outline":{"kind":"user","identity":"735cd044155964d1a33dcd46c820a7d2","user_words":"fa15a632bdfa1c3c28f9729004466811","calls":0,"parts":["f2b90220df6cc2a1bd6090f158afd817"],"tokens":14}}},{"setup":{"mode":"tools","adapter":"4f0af1475b7f024301b3a012d4642268fbae3509cbed5b6548ed1a7346df9b9b","prompt":"916474a24a3be361284d022235a2449a","renames_tools":false}}]	f3cafaad97439159e1b635522ed11872	\N
bfb02fc4683d8725b3a7f3ba01a7eb71	2405762bb14bba30620dc592fe89d8e8	2405762bb14bba30	1799081320566	[{"step_begin":{"step":2}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"dfb1fe70ab16b038894185b389eea03b","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"toolu_5e9acdfa2d669ea614eba010","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":0,"cache_read":0,"cache_write":355,"output":9},"reading":{"counted":364,"estimated":577}}}]	bab31d69d7e745f7a77ab09e46956048	{"rounds":1,"usage":{"input":0,"cache_read":0,"cache_write":355,"output":9},"context_tokens":355,"baseline_tokens":58,"cost":488.75,"baseline_cost":117.5,"dollars_saved":null}
4344a2b9fe31db3ad7ac9a20d2dbd35b	bfb02fc4683d8725b3a7f3ba01a7eb71	2405762bb14bba30	1799081320599	[{"revision":{"at":1,"outline":{"kind":"assistant","identity":"0d646408ac00d669df167e1781456c5a","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"dd2149314b8e798de11f2248d51ccbc9","parts":["21d459b475adbcc37ce820fa695b4370","dfb1fe70ab16b038894185b389eea03b","632d98cc29a14f7b03317e812f603eef"],"tokens":126}}}]	af19eed6954d27b7d42f564380ac6d50	\N
e0c0910b504f090877384bb7427efaea	4344a2b9fe31db3ad7ac9a20d2dbd35b	2405762bb14bba30	1799081320601	[{"step_begin":{"step":3}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"d667dba0db262f2c50aa89367842a331","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"toolu_65cc369a734c8030c56742eb","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":0,"cache_read":355,"cache_write":95,"output":9},"reading":{"counted":459,"estimated":710}}}]	89389fb491b7373881457543b5d21706	{"rounds":1,"usage":{"input":0,"cache_read":355,"cache_write":95,"output":9},"context_tokens":450,"baseline_tokens":100,"cost":199.25,"baseline_cost":164.25,"dollars_saved":null}
59f0aec1a091b2a50dab46c9b06afec9	e0c0910b504f090877384bb7427efaea	2405762bb14bba30	1799081320607	[{"revision":{"at":2,"outline":{"kind":"assistant","identity":"07900483a64229ea0099ed3ebe975276","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"e394de2e884c522bbec9746cba34e070","parts":["21d459b475adbcc37ce820fa695b4370","d667dba0db262f2c50aa89367842a331","9bcc4ad0d8b7b51ae93210fc92f6537a"],"tokens":126}}}]	8c230ab4a2208549be2ec535c749a826	\N
23b1b5b20e34f8041b68b97b5ffbebc4	59f0aec1a091b2a50dab46c9b06afec9	2405762bb14bba30	1799081320608	[{"step_begin":{"step":4}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"32561b22303ec2ca34923294bf67b7ac","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"toolu_62bee0630ebcf5b0eeb0fb23","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":0,"cache_read":450,"cache_write":95,"output":9},"reading":{"counted":554,"estimated":843}}}]	7d6bc8d05ad0a6b6bb1738123e0f3c10	{"rounds":1,"usage":{"input":0,"cache_read":450,"cache_write":95,"output":9},"context_tokens":545,"baseline_tokens":163,"cost":208.75,"baseline_cost":170.55,"dollars_saved":null}
e13f69dd7852c7dd88683b49643170ab	23b1b5b20e34f8041b68b97b5ffbebc4	2405762bb14bba30	1799081320610	[{"revision":{"at":3,"outline":{"kind":"assistant","identity":"acba2dd8e9d0dc39fb98c9c83e77fd4c","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"d96e0b5d600f9907371896497e215f6f","parts":["21d459b475adbcc37ce820fa695b4370","32561b22303ec2ca34923294bf67b7ac","3a771bb77c7fd62b61170d404b32dae9"],"tokens":126}}}]	5a4c37c14420d50b25c5c28b951c064a	\N
e7f4491d55de8e5f613297e953ae153e	e13f69dd7852c7dd88683b49643170ab	2405762bb14bba30	1799081320611	[{"step_begin":{"step":5}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"02aad4dc02fb4c8e80a1df40008c41cf","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"toolu_31dd1789e71301be387e3e4e","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":0,"cache_read":545,"cache_write":95,"output":9},"reading":{"counted":649,"estimated":976}}}]	1895160074dc10c26ed4fa6989afcf26	{"rounds":1,"usage":{"input":0,"cache_read":545,"cache_write":95,"output":9},"context_tokens":640,"baseline_tokens":261,"cost":218.25,"baseline_cost":180.35,"dollars_saved":null}
0824f3213e3310cadd6cf46aa6a7fbd0	e7f4491d55de8e5f613297e953ae153e	2405762bb14bba30	1799081320613	[{"revision":{"at":4,"outline":{"kind":"assistant","identity":"10000fd9e9c07223185f9fb5365849e9","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"27bc4280c28ce3bf884844d03fabcf96","parts":["21d459b475adbcc37ce820fa695b4370","02aad4dc02fb4c8e80a1df40008c41cf","0dc672cb3b6b4f5921893bf96680bea0"],"tokens":126}}}]	90a834ab4403aa1623b3f29659c775ed	\N
7949170f73acf17bb0c2036a3ae28275	0824f3213e3310cadd6cf46aa6a7fbd0	2405762bb14bba30	1799081320622	[{"step_begin":{"step":6}},{"tool_call":{"tool":"compress","call":{"id":"toolu_36ad3ffb7255496345be5117","name":"compress","arguments":"{\\"content\\":[{\\"endId\\":\\"m00004\\",\\"startId\\":\\"m00002\\",\\"summary\\":\\"The first five checks passed.\\"}]}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"toolu_36ad3ffb7255496345be5117","name":"compress","text":"Done: folded m00002..m00004 into b1 (357 to 6 tokens).","images":[],"is_error":false}}}},{"step_end":{"said":"23722b41f14ba7146b28e2cdb912c409","usage":{"input":0,"cache_read":640,"cache_write":95,"output":26},"reading":{"counted":761,"estimated":1133},"replay":{"protocol":"anthropic","id":"msg_cb071d201b8962abb2ef594c","message":"[{\\"role\\":\\"assistant\\",\\"content\\":[{\\"type\\":\\"tool_use\\",\\"id\\":\\"toolu_36ad3ffb7255496345be5117\\",\\"name\\":\\"compress\\",\\"input\\":{\\"content\\":[{\\"startId\\":\\"m00002\\",\\"endId\\":\\"m00004\\",\\"summary\\":\\"The first five checks passed.\\"}]}}]}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}},{"compaction":{"id":1,"tier":1,"topic":"","summary":"The first five checks passed.","steps":[{"start":1,"end":4}],"children":[],"source_tokens":357,"owner":6,"stamp":203150710699236,"mechanical":false,"in_final_turn":true}},{"break":{"refused":false}}]	1ed3f71c0c8a45224320ce38b16e1343	\N
548071f359b8ec10b7c3c30893ed6ab9	3ac757b4c417caba811a5eacdf7a68a1	35e9bebd078ef84d	1799081320693	[{"step_begin":{"step":4}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"271047fa880f1ea1b86dc9ed263200b9","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_37e9270d52cbcc4110588f7a","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":483,"cache_write":0,"output":9},"reading":{"counted":587,"estimated":860}}}]	ec1173658c5753ae9d857f0e36f55f26	{"rounds":1,"usage":{"input":95,"cache_read":483,"cache_write":0,"output":9},"context_tokens":578,"baseline_tokens":196,"cost":188.3,"baseline_cost":150.1,"dollars_saved":null}
46122c99ccf6333ff4f22b554d568a40	7949170f73acf17bb0c2036a3ae28275	2405762bb14bba30	1799081320624	[{"step_begin":{"step":6}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"a288909fd5d5142aa51e25e46a3297f1","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"toolu_a80df42dd2d820bf78930896","name":"bash","arguments":""}}},{"step_end":{"said":"3c0e8b5cd965e9ed269d54dc3643ff27","usage":{"input":0,"cache_read":355,"cache_write":155,"output":9},"reading":{"counted":519,"estimated":870},"replay":{"protocol":"anthropic","id":"msg_223744870f2664a1e4049d44","message":"[{\\"role\\":\\"assistant\\",\\"content\\":[{\\"type\\":\\"text\\",\\"text\\":\\"Checking.\\"},{\\"type\\":\\"tool_use\\",\\"id\\":\\"toolu_a80df42dd2d820bf78930896\\",\\"name\\":\\"bash\\",\\"input\\":{\\"command\\":\\"make\\"}}]}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	f4daef41a6d587dc250ab03d370863e9	{"rounds":2,"usage":{"input":0,"cache_read":995,"cache_write":250,"output":35},"context_tokens":510,"baseline_tokens":348,"cost":587.0,"baseline_cost":189.05,"dollars_saved":null}
2739cdaf8b0cae83328e84d9db1e451b	46122c99ccf6333ff4f22b554d568a40	2405762bb14bba30	1799081320652	[{"revision":{"at":5,"outline":{"kind":"assistant","identity":"6b37c7c02e4bb2a335ab01d4f4b12f00","said":"3c0e8b5cd965e9ed269d54dc3643ff27","said_to_marker":"23722b41f14ba7146b28e2cdb912c409","calls":1,"first_call":"11d0851ad3519f91e153011ff3675a03","parts":["21d459b475adbcc37ce820fa695b4370","a288909fd5d5142aa51e25e46a3297f1","8300b7b8d9e026122dc4df6f6b1389b9"],"tokens":128}}}]	231625f5748fb361b5bb07698dad9881	\N
eac7f0975612c95fc8163a865d087e4f	2739cdaf8b0cae83328e84d9db1e451b	2405762bb14bba30	1799081320658	[{"step_begin":{"step":7}},{"tool_call":{"tool":"search","call":{"id":"toolu_68fe7fecca3b87d5100b71f9","name":"search_context","arguments":"{\\"query\\":\\"check-1\\"}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"toolu_68fe7fecca3b87d5100b71f9","name":"search_context","text":"Best first; decompress a ref or block id for all of it.\\nm00003 (in b1): check-1 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…\\nm00004 (in b1): Checking.\\nb1 (summary): The first five checks passed.\\nm00002 (in b1): check-0 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…","images":[],"is_error":false}}}},{"step_end":{"said":"e78a5f7e9c44103d3aa8fbf9ddb38a90","usage":{"input":0,"cache_read":510,"cache_write":95,"output":9},"reading":{"counted":614,"estimated":993},"replay":{"protocol":"anthropic","id":"msg_d7211d34042e4bcde056fc6c","message":"[{\\"role\\":\\"assistant\\",\\"content\\":[{\\"type\\":\\"tool_use\\",\\"id\\":\\"toolu_68fe7fecca3b87d5100b71f9\\",\\"name\\":\\"search_context\\",\\"input\\":{\\"query\\":\\"check-1\\"}}]}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	7506034b26124411e9dddb6c3935b870	\N
a9e0ce14aabe0b29761fd40221e25b91	eac7f0975612c95fc8163a865d087e4f	2405762bb14bba30	1799081320677	[{"step_begin":{"step":7}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"a37a618e57cfb39d45c028562923b02f","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"toolu_5b60205966129f5a5cbf244d","name":"bash","arguments":""}}},{"step_end":{"said":"7249050b29a01d88693f0bd4e0c709b0","usage":{"input":0,"cache_read":605,"cache_write":210,"output":9},"reading":{"counted":824,"estimated":1218},"replay":{"protocol":"anthropic","id":"msg_7d2d474fbc06aa210b95d2ba","message":"[{\\"role\\":\\"assistant\\",\\"content\\":[{\\"type\\":\\"text\\",\\"text\\":\\"Checking.\\"},{\\"type\\":\\"tool_use\\",\\"id\\":\\"toolu_5b60205966129f5a5cbf244d\\",\\"name\\":\\"bash\\",\\"input\\":{\\"command\\":\\"make\\"}}]}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	0042bfed87b791d60fcf1a00e26d2158	{"rounds":2,"usage":{"input":0,"cache_read":1115,"cache_write":305,"output":18},"context_tokens":815,"baseline_tokens":457,"cost":582.75,"baseline_cost":199.95,"dollars_saved":null}
35e9bebd078ef84dadbea14c42e87be9	\N	35e9bebd078ef84d	1799081320681	[{"message":{"step":1,"outline":{"kind":"user","identity":"735cd044155964d1a33dcd46c820a7d2","user_words":"fa15a632bdfa1c3c28f9729004466811","calls":0,"parts":["f2b90220df6cc2a1bd6090f158afd817"],"tokens":14}}},{"setup":{"mode":"tools","adapter":"f6f1e63cd4dfeb799e1583b56a01631d408b18795fc06584c29926535b631a3d","prompt":"916474a24a3be361284d022235a2449a","renames_tools":false}}]	02c3b739edd1c088553713247f264a44	\N
ae9bf5293d866787f99f0bc6ddb1e736	35e9bebd078ef84dadbea14c42e87be9	35e9bebd078ef84d	1799081320682	[{"step_begin":{"step":2}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"3bac3ce6f1ae3a272da25403fb89742e","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_a9daa61816ddddcb3362ebae","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":388,"cache_read":0,"cache_write":0,"output":9},"reading":{"counted":397,"estimated":594}}}]	1747555a06039bf585bafb26527ce5ee	{"rounds":1,"usage":{"input":388,"cache_read":0,"cache_write":0,"output":9},"context_tokens":388,"baseline_tokens":64,"cost":433.0,"baseline_cost":109.0,"dollars_saved":null}
cd90ce9819195f316e409655720fecb0	ae9bf5293d866787f99f0bc6ddb1e736	35e9bebd078ef84d	1799081320684	[{"revision":{"at":1,"outline":{"kind":"assistant","identity":"ab566fd0021737d9961c0a38a2d5f40b","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"edb0932690568e6b7cad7a381e42faf9","parts":["21d459b475adbcc37ce820fa695b4370","3bac3ce6f1ae3a272da25403fb89742e","30071e31f073f2dfe75dea1e4c0321c0"],"tokens":126}}}]	9b03bb07b1cd8590abdbe93cd9beb8a5	\N
86487143219e8db533e0e744622a0bf4	cd90ce9819195f316e409655720fecb0	35e9bebd078ef84d	1799081320690	[{"step_begin":{"step":3}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"58c4cab0ef15acab7e1984c33455e312","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_75d22f774d371dcfd5df9817","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":388,"cache_write":0,"output":9},"reading":{"counted":492,"estimated":727}}}]	693b1e9b12117efd8a4a2513d45ebdf0	{"rounds":1,"usage":{"input":95,"cache_read":388,"cache_write":0,"output":9},"context_tokens":483,"baseline_tokens":106,"cost":178.8,"baseline_cost":141.1,"dollars_saved":null}
3ac757b4c417caba811a5eacdf7a68a1	86487143219e8db533e0e744622a0bf4	35e9bebd078ef84d	1799081320692	[{"revision":{"at":2,"outline":{"kind":"assistant","identity":"573a6e7b855d2b23d7e0789794039b61","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"320d22d9187ebd45728bdd50e49e60ea","parts":["21d459b475adbcc37ce820fa695b4370","58c4cab0ef15acab7e1984c33455e312","6706d3239cad24c85f82a65f2c3aeddb"],"tokens":126}}}]	e3d19a319f66e09b7ff5fe76a9ad9426	\N
0048aa0617b95862b7cfb6ccd6892456	548071f359b8ec10b7c3c30893ed6ab9	35e9bebd078ef84d	1799081320695	[{"revision":{"at":3,"outline":{"kind":"assistant","identity":"1118b58476137a23a83b2f33d0b8c7f7","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"4fe1a14cb3fcd8fedccf833d9e223924","parts":["21d459b475adbcc37ce820fa695b4370","271047fa880f1ea1b86dc9ed263200b9","78f00994141c8d8826c2cc7f86989050"],"tokens":126}}}]	843df46eeecea8960ae2263c9f28aebf	\N
fe38dc8d703d1362d292ad43105128dd	0048aa0617b95862b7cfb6ccd6892456	35e9bebd078ef84d	1799081320696	[{"step_begin":{"step":5}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"545ddeab0ae3752fb4a9b02f5c2936a8","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_a760037d00bb242e05518fd7","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":578,"cache_write":0,"output":9},"reading":{"counted":682,"estimated":993}}}]	42f5222d40606fa41405b52b6cda572c	{"rounds":1,"usage":{"input":95,"cache_read":578,"cache_write":0,"output":9},"context_tokens":673,"baseline_tokens":294,"cost":197.8,"baseline_cost":159.9,"dollars_saved":null}
2e802f82aa8fdf9311b99074674babe8	fe38dc8d703d1362d292ad43105128dd	35e9bebd078ef84d	1799081320697	[{"revision":{"at":4,"outline":{"kind":"assistant","identity":"5f64ff9ea19eec51488282c4c3603a24","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"95151be2cddd1f9d94145bbfb4db90bb","parts":["21d459b475adbcc37ce820fa695b4370","545ddeab0ae3752fb4a9b02f5c2936a8","876f163bce75db8befb03436b1e77fe3"],"tokens":126}}}]	e9d972157acb9745e807503dbaac8fd0	\N
18e4706e24a89466ed6e880cb2f25065	2e802f82aa8fdf9311b99074674babe8	35e9bebd078ef84d	1799081320699	[{"step_begin":{"step":6}},{"tool_call":{"tool":"compress","call":{"id":"call_a039d7df550239e6322aeae6","name":"compress","arguments":"{\\"content\\":[{\\"startId\\":\\"m00002\\",\\"endId\\":\\"m00004\\",\\"summary\\":\\"The first five checks passed.\\"}]}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"call_a039d7df550239e6322aeae6","name":"compress","text":"Done: folded m00002..m00004 into b1 (357 to 6 tokens).","images":[],"is_error":false}}}},{"step_end":{"said":"2b93e3451e5970fff458caa4bc862773","usage":{"input":95,"cache_read":673,"cache_write":0,"output":26},"reading":{"counted":794,"estimated":1150},"replay":{"protocol":"openai-chat","id":"chatcmpl-409db312adb27d888b4a40ef","message":"[{\\"content\\":null,\\"role\\":\\"assistant\\",\\"tool_calls\\":[{\\"id\\":\\"call_a039d7df550239e6322aeae6\\",\\"type\\":\\"function\\",\\"function\\":{\\"name\\":\\"compress\\",\\"arguments\\":\\"{\\\\\\"content\\\\\\":[{\\\\\\"startId\\\\\\":\\\\\\"m00002\\\\\\",\\\\\\"endId\\\\\\":\\\\\\"m00004\\\\\\",\\\\\\"summary\\\\\\":\\\\\\"The first five checks passed.\\\\\\"}]}\\"}}]}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}},{"compaction":{"id":1,"tier":1,"topic":"","summary":"The first five checks passed.","steps":[{"start":1,"end":4}],"children":[],"source_tokens":357,"owner":6,"stamp":208308829402517,"mechanical":false,"in_final_turn":true}}]	58dc3b0c868ed9dce32b52da1dcebeb4	\N
81b0fa29d3bc0414a2c48ba5e878d89b	f359169b64c67f7b2d28de7a0175582f	305966ee8d8cc030	1799081320743	[{"step_begin":{"step":6}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"50e0b1d8ab05cb13985a4d4572d38189","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_2636f2d894d70c8f232d4203","name":"bash","arguments":""}}},{"step_end":{"said":"3bcb7bd5eec7ce9dc35e00fa51823d08","usage":{"input":155,"cache_read":387,"cache_write":0,"output":9},"reading":{"counted":551,"estimated":894},"replay":{"protocol":"openai-responses","id":"resp_b6de9aeea4e05f7a76a624d1","message":"[{\\"id\\":\\"msg_8c226ea366e2c200e7be7d75\\",\\"type\\":\\"message\\",\\"status\\":\\"completed\\",\\"role\\":\\"assistant\\",\\"content\\":[{\\"type\\":\\"output_text\\",\\"text\\":\\"Checking.\\",\\"annotations\\":[]}]},{\\"type\\":\\"function_call\\",\\"call_id\\":\\"call_2636f2d894d70c8f232d4203\\",\\"name\\":\\"bash\\",\\"arguments\\":\\"{\\\\\\"command\\\\\\":\\\\\\"make\\\\\\"}\\",\\"id\\":\\"fc_95298d20db0cecdf124a0f83\\",\\"status\\":\\"completed\\"}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	a326ee6bb3f044253ca3321b66784542	{"rounds":2,"usage":{"input":250,"cache_read":1059,"cache_write":0,"output":35},"context_tokens":542,"baseline_tokens":410,"cost":530.9,"baseline_cost":171.5,"dollars_saved":null}
0348249847af681c94b5a9bcc8dec3ca	674480fadd2811b35dc349efba3578fc	35036ec89fb0915f	1799081320795	[{"step_begin":{"step":6}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"1916d23b0ed463c9ff179bc8bd1f1093","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_2de75bf5739bb1baddbd24d9","name":"bash","arguments":""}}},{"step_end":{"said":"074b84388c052161248746eabb83579a","usage":{"input":155,"cache_read":350,"cache_write":0,"output":9},"reading":{"counted":514,"estimated":875},"replay":{"protocol":"gemini","id":"04f55f6da1ebda8c4399addb","message":"[{\\"role\\":\\"model\\",\\"parts\\":[{\\"text\\":\\"Checking.\\"},{\\"functionCall\\":{\\"name\\":\\"bash\\",\\"args\\":{\\"command\\":\\"make\\"},\\"id\\":\\"call_2de75bf5739bb1baddbd24d9\\"},\\"thoughtSignature\\":\\"ea4e1b5c22b06ede6f8a72124956d46b166c8ff8\\"}]}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	de26d58f08fcd841ee429665199993a8	{"rounds":2,"usage":{"input":250,"cache_read":985,"cache_write":0,"output":35},"context_tokens":505,"baseline_tokens":343,"cost":523.5,"baseline_cost":164.8,"dollars_saved":null}
91645bcb8fa03da4f4b191678c7e7660	0348249847af681c94b5a9bcc8dec3ca	35036ec89fb0915f	1799081320805	[{"revision":{"at":5,"outline":{"kind":"assistant","identity":"c375f8891e39183fe669e090d5d9583d","said":"074b84388c052161248746eabb83579a","said_to_marker":"8592bb0400c441eafb1602083bb0ad04","calls":1,"first_call":"18cbabe2c0642eb7f7a0a60aa9894264","parts":["e3e41037ff0254ef9df2b110ca1767ee","1916d23b0ed463c9ff179bc8bd1f1093","9c097ae485582e25c503d1f120a22ad1"],"tokens":127}}}]	4891c5a0410bb1e869c17a1378c83e09	\N
af703ea1537d66605c409ce41f969613	18f3c70a6c4357a414956edfdb7c6153	bcb8b11e7ceba445	1799081320853	[{"revision":{"at":2,"outline":{"kind":"assistant","identity":"eb7f02e8cdc8c45fc6914a953e3da3c6","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"26c008b86c219045ed3e7a85d5ac3a5a","parts":["21d459b475adbcc37ce820fa695b4370","ad824bfaabc28df943fae4bbe3432685","40987994f056fe5312fdb2f754781021"],"tokens":678}}}]	38176494464ea5e155bd65a889835cba	\N
a6c865019ccbf1e01c28d66730e4fe67	18e4706e24a89466ed6e880cb2f25065	35e9bebd078ef84d	1799081320700	[{"step_begin":{"step":6}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"cbbd3c8eb324e9413f7ab0b57a39103b","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_f627efd427d7af6b560760e8","name":"bash","arguments":""}}},{"step_end":{"said":"d68023e8de4a3cd35441c62bbf2751aa","usage":{"input":155,"cache_read":388,"cache_write":0,"output":9},"reading":{"counted":552,"estimated":887},"replay":{"protocol":"openai-chat","id":"chatcmpl-522051628f47b57882854483","message":"[{\\"content\\":\\"Checking.\\",\\"role\\":\\"assistant\\",\\"tool_calls\\":[{\\"id\\":\\"call_f627efd427d7af6b560760e8\\",\\"type\\":\\"function\\",\\"function\\":{\\"name\\":\\"bash\\",\\"arguments\\":\\"{\\\\\\"command\\\\\\":\\\\\\"make\\\\\\"}\\"}}]}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	fe3a32a5b4a7f93581e3fcdc851b0523	{"rounds":2,"usage":{"input":250,"cache_read":1061,"cache_write":0,"output":35},"context_tokens":543,"baseline_tokens":381,"cost":531.1,"baseline_cost":168.6,"dollars_saved":null}
68826bf596100104cd870a3d5e611db5	a6c865019ccbf1e01c28d66730e4fe67	35e9bebd078ef84d	1799081320710	[{"revision":{"at":5,"outline":{"kind":"assistant","identity":"9064cee541cc813a59154d9645b924ca","said":"d68023e8de4a3cd35441c62bbf2751aa","said_to_marker":"2b93e3451e5970fff458caa4bc862773","calls":1,"first_call":"44d447f6cd7a21d01a70452ec157e32b","parts":["e3e41037ff0254ef9df2b110ca1767ee","cbbd3c8eb324e9413f7ab0b57a39103b","73e51796c4bb396c3a790cd5afc11762"],"tokens":127}}}]	93088697e552bd4c8a2ce1cdfdc6847c	\N
76916350c84c7e8e442f9e9f35084c97	68826bf596100104cd870a3d5e611db5	35e9bebd078ef84d	1799081320712	[{"step_begin":{"step":7}},{"tool_call":{"tool":"search","call":{"id":"call_340b8319f1a6f4a18b17d659","name":"search_context","arguments":"{\\"query\\":\\"check-1\\"}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"call_340b8319f1a6f4a18b17d659","name":"search_context","text":"Best first; decompress a ref or block id for all of it.\\nm00003 (in b1): check-1 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…\\nm00004 (in b1): Checking.\\nb1 (summary): The first five checks passed.\\nm00002 (in b1): check-0 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…","images":[],"is_error":false}}}},{"step_end":{"said":"7979314f9b5d6fd96d2ed955405c3cd4","usage":{"input":95,"cache_read":543,"cache_write":0,"output":9},"reading":{"counted":647,"estimated":1009},"replay":{"protocol":"openai-chat","id":"chatcmpl-c92605bc020a2323adf5ebfc","message":"[{\\"content\\":null,\\"role\\":\\"assistant\\",\\"tool_calls\\":[{\\"id\\":\\"call_340b8319f1a6f4a18b17d659\\",\\"type\\":\\"function\\",\\"function\\":{\\"name\\":\\"search_context\\",\\"arguments\\":\\"{\\\\\\"query\\\\\\":\\\\\\"check-1\\\\\\"}\\"}}]}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	61b21c5e066a62a347ea7940e2ca66b5	\N
68c9d244661920b48c3627bde59ce2bb	76916350c84c7e8e442f9e9f35084c97	35e9bebd078ef84d	1799081320716	[{"step_begin":{"step":7}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"cf7e8f29dc3bccdea44318c2e3f42fcb","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_78d82f8789869856c2f88fc0","name":"bash","arguments":""}}},{"step_end":{"said":"7d7e00f2ab9271ca95812a6836b7389d","usage":{"input":210,"cache_read":638,"cache_write":0,"output":9},"reading":{"counted":857,"estimated":1234},"replay":{"protocol":"openai-chat","id":"chatcmpl-70d752927a5590deebe48b1b","message":"[{\\"content\\":\\"Checking.\\",\\"role\\":\\"assistant\\",\\"tool_calls\\":[{\\"id\\":\\"call_78d82f8789869856c2f88fc0\\",\\"type\\":\\"function\\",\\"function\\":{\\"name\\":\\"bash\\",\\"arguments\\":\\"{\\\\\\"command\\\\\\":\\\\\\"make\\\\\\"}\\"}}]}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	b49145aa00960feace20cf939b80bf85	{"rounds":2,"usage":{"input":305,"cache_read":1181,"cache_write":0,"output":18},"context_tokens":848,"baseline_tokens":490,"cost":513.1,"baseline_cost":179.5,"dollars_saved":null}
305966ee8d8cc03013a2625f3f48acd3	\N	305966ee8d8cc030	1799081320722	[{"message":{"step":1,"outline":{"kind":"user","identity":"735cd044155964d1a33dcd46c820a7d2","user_words":"fa15a632bdfa1c3c28f9729004466811","calls":0,"parts":["f2b90220df6cc2a1bd6090f158afd817"],"tokens":14}}},{"setup":{"mode":"tools","adapter":"371876a996201fe7c51401d26bf01fc2843c1a7347dd7ca9cc2d974f1203a28a","prompt":"916474a24a3be361284d022235a2449a","renames_tools":false}}]	6b6f796008283dfd1f01cf8b170c3184	\N
2e80fdfb094e92bcfedf03cd2fe21678	305966ee8d8cc03013a2625f3f48acd3	305966ee8d8cc030	1799081320723	[{"step_begin":{"step":2}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"acd21477d7640e08e64f99f674dd4389","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_777a31c0dcc88bc13a609c8d","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":387,"cache_read":0,"cache_write":0,"output":9},"reading":{"counted":396,"estimated":591}}}]	7186f7f8637097bbfda4f2e6285d7d63	{"rounds":1,"usage":{"input":387,"cache_read":0,"cache_write":0,"output":9},"context_tokens":387,"baseline_tokens":63,"cost":432.0,"baseline_cost":108.0,"dollars_saved":null}
16c64032e7a7ccfbc0ccebe129df418f	2e80fdfb094e92bcfedf03cd2fe21678	305966ee8d8cc030	1799081320725	[{"revision":{"at":1,"outline":{"kind":"assistant","identity":"1631ed8122172fedda88954fad723fd5","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"7ae388aefc7f1d08a90d3428814a7cfb","parts":["21d459b475adbcc37ce820fa695b4370","acd21477d7640e08e64f99f674dd4389","651c2a2bfffc03d75fe89aa8e8609cfa"],"tokens":136}}}]	0f2308e0254b9bb840d91f84bcd8bec7	\N
f28109e1227d8ea7c371d57f7d123879	16c64032e7a7ccfbc0ccebe129df418f	305966ee8d8cc030	1799081320726	[{"step_begin":{"step":3}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"d47d5fa2b60db12b2e9381abc4bf7065","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_6901ae7c071f86c070916a42","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":387,"cache_write":0,"output":9},"reading":{"counted":491,"estimated":734}}}]	4fdea7a71dd2853111a2e183e50ff82a	{"rounds":1,"usage":{"input":95,"cache_read":387,"cache_write":0,"output":9},"context_tokens":482,"baseline_tokens":108,"cost":178.7,"baseline_cost":141.3,"dollars_saved":null}
131d6ef07d08bad5a3664f7ec30f8e00	f28109e1227d8ea7c371d57f7d123879	305966ee8d8cc030	1799081320730	[{"revision":{"at":2,"outline":{"kind":"assistant","identity":"8a9ca4a1315583a38adfa87440f025e1","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"5c1fd2355ed361de4664bb358656672a","parts":["21d459b475adbcc37ce820fa695b4370","d47d5fa2b60db12b2e9381abc4bf7065","8c4007e6d64ff7f7e8f1e91fb8637e04"],"tokens":136}}}]	a41627b35d5f3e79018360e70ec8195b	\N
12f5acaff35181e058682155fa579008	131d6ef07d08bad5a3664f7ec30f8e00	305966ee8d8cc030	1799081320732	[{"step_begin":{"step":4}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"c4963271e209e1e78c7979cda2617eef","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_fd1f91c8cb5cfc60a48f857a","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":482,"cache_write":0,"output":9},"reading":{"counted":586,"estimated":877}}}]	6ca1c80a3389954e96a5732caca21025	{"rounds":1,"usage":{"input":95,"cache_read":482,"cache_write":0,"output":9},"context_tokens":577,"baseline_tokens":201,"cost":188.2,"baseline_cost":150.6,"dollars_saved":null}
d7f3e645d0dd058faf180fc8ec480187	12f5acaff35181e058682155fa579008	305966ee8d8cc030	1799081320733	[{"revision":{"at":3,"outline":{"kind":"assistant","identity":"beb91578f3fa611574bca4f047027d7d","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"506988b02b37c942e6f3827c5f5ffa37","parts":["21d459b475adbcc37ce820fa695b4370","c4963271e209e1e78c7979cda2617eef","9b6d2fb9ef47e6daac02227354b9157a"],"tokens":136}}}]	7657683be4d7c569eefb3503cebeaa58	\N
e960e6343bed9053185955f61ca161cb	d7f3e645d0dd058faf180fc8ec480187	305966ee8d8cc030	1799081320738	[{"step_begin":{"step":5}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"bda06d3dfb1b41d04a73f0c6a35a4b8c","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_aa39768b475fafa55eda2b73","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":577,"cache_write":0,"output":9},"reading":{"counted":681,"estimated":1020}}}]	2e7ef1a71ce5d6501a61122a21ee9f4b	{"rounds":1,"usage":{"input":95,"cache_read":577,"cache_write":0,"output":9},"context_tokens":672,"baseline_tokens":301,"cost":197.7,"baseline_cost":160.6,"dollars_saved":null}
7a213a022ac924af87ca0f2eaad56e6e	e960e6343bed9053185955f61ca161cb	305966ee8d8cc030	1799081320740	[{"revision":{"at":4,"outline":{"kind":"assistant","identity":"bdf9e005ddcafad9928a02987e545b21","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"a89ef3a27eb492d7f1403f25d56c0434","parts":["21d459b475adbcc37ce820fa695b4370","bda06d3dfb1b41d04a73f0c6a35a4b8c","17cdca9752740d4aadf0bfb147d8bda7"],"tokens":136}}}]	41693eaac06f99cabbe7bbdbc8fb04ac	\N
f359169b64c67f7b2d28de7a0175582f	7a213a022ac924af87ca0f2eaad56e6e	305966ee8d8cc030	1799081320742	[{"step_begin":{"step":6}},{"tool_call":{"tool":"compress","call":{"id":"call_222fcdf6e2e9edd475d13ab0","name":"compress","arguments":"{\\"content\\":[{\\"startId\\":\\"m00002\\",\\"endId\\":\\"m00004\\",\\"summary\\":\\"The first five checks passed.\\"}]}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"call_222fcdf6e2e9edd475d13ab0","name":"compress","text":"Done: folded m00002..m00004 into b1 (375 to 6 tokens).","images":[],"is_error":false}}}},{"step_end":{"said":"c1b1762966845a54fc44d864193b7abf","usage":{"input":95,"cache_read":672,"cache_write":0,"output":26},"reading":{"counted":793,"estimated":1187},"replay":{"protocol":"openai-responses","id":"resp_20a66772679258b7ddc3aecc","message":"[{\\"type\\":\\"function_call\\",\\"call_id\\":\\"call_222fcdf6e2e9edd475d13ab0\\",\\"name\\":\\"compress\\",\\"arguments\\":\\"{\\\\\\"content\\\\\\":[{\\\\\\"startId\\\\\\":\\\\\\"m00002\\\\\\",\\\\\\"endId\\\\\\":\\\\\\"m00004\\\\\\",\\\\\\"summary\\\\\\":\\\\\\"The first five checks passed.\\\\\\"}]}\\",\\"id\\":\\"fc_abadc0e37d0baf601759b5ac\\",\\"status\\":\\"completed\\"}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}},{"compaction":{"id":1,"tier":1,"topic":"","summary":"The first five checks passed.","steps":[{"start":1,"end":4}],"children":[],"source_tokens":375,"owner":6,"stamp":120963814121208,"mechanical":false,"in_final_turn":true}}]	3fefea83dcb5fae963641c9230025d22	\N
ccac28024819cc6db12b1dd838f7764a	81b0fa29d3bc0414a2c48ba5e878d89b	305966ee8d8cc030	1799081320745	[{"revision":{"at":5,"outline":{"kind":"assistant","identity":"694109fd1dc019fd7d796fc5ed6ff246","said":"3bcb7bd5eec7ce9dc35e00fa51823d08","said_to_marker":"c1b1762966845a54fc44d864193b7abf","calls":1,"first_call":"7e366604fc5b775cbeb32546dff7cddc","parts":["21d459b475adbcc37ce820fa695b4370","50e0b1d8ab05cb13985a4d4572d38189","443716893c47ce7652b1a8b90d48a6f7"],"tokens":148}}}]	5934c79a51704dd2bd347647ddf04782	\N
eae76050c6d33cf15d69bcc99fd032ae	ccac28024819cc6db12b1dd838f7764a	305966ee8d8cc030	1799081320752	[{"step_begin":{"step":7}},{"tool_call":{"tool":"search","call":{"id":"call_8bdf9645eb108e03697e1510","name":"search_context","arguments":"{\\"query\\":\\"check-1\\"}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"call_8bdf9645eb108e03697e1510","name":"search_context","text":"Best first; decompress a ref or block id for all of it.\\nm00003 (in b1): check-1 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…\\nm00004 (in b1): Checking.\\nb1 (summary): The first five checks passed.\\nm00002 (in b1): check-0 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…","images":[],"is_error":false}}}},{"step_end":{"said":"14bd0d3e58f5ff0dd886584b4ac7869b","usage":{"input":95,"cache_read":542,"cache_write":0,"output":9},"reading":{"counted":646,"estimated":1037},"replay":{"protocol":"openai-responses","id":"resp_dc3f834b38b83c1e3c27412f","message":"[{\\"type\\":\\"function_call\\",\\"call_id\\":\\"call_8bdf9645eb108e03697e1510\\",\\"name\\":\\"search_context\\",\\"arguments\\":\\"{\\\\\\"query\\\\\\":\\\\\\"check-1\\\\\\"}\\",\\"id\\":\\"fc_86c8e21449421922609dc39f\\",\\"status\\":\\"completed\\"}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	bbf84686440b42b1971a019c615a3196	\N
af2c500ea1b88325ab42e43ff812874a	eae76050c6d33cf15d69bcc99fd032ae	305966ee8d8cc030	1799081320760	[{"step_begin":{"step":7}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"c88f37c2889686710ce68e8a115027a0","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_980217b03d6d2542cee4a7ba","name":"bash","arguments":""}}},{"step_end":{"said":"dbf9e21aba8c784514855484f4bf557d","usage":{"input":210,"cache_read":637,"cache_write":0,"output":9},"reading":{"counted":856,"estimated":1262},"replay":{"protocol":"openai-responses","id":"resp_2543ac8b1bcaec3c60680396","message":"[{\\"id\\":\\"msg_b083b6b4ca65155a2a5b0065\\",\\"type\\":\\"message\\",\\"status\\":\\"completed\\",\\"role\\":\\"assistant\\",\\"content\\":[{\\"type\\":\\"output_text\\",\\"text\\":\\"Checking.\\",\\"annotations\\":[]}]},{\\"type\\":\\"function_call\\",\\"call_id\\":\\"call_980217b03d6d2542cee4a7ba\\",\\"name\\":\\"bash\\",\\"arguments\\":\\"{\\\\\\"command\\\\\\":\\\\\\"make\\\\\\"}\\",\\"id\\":\\"fc_a0dcbf57d5195f0f70eaf950\\",\\"status\\":\\"completed\\"}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	9a20fd07439c23b89ac2b52fb943eb1a	{"rounds":2,"usage":{"input":305,"cache_read":1179,"cache_write":0,"output":18},"context_tokens":847,"baseline_tokens":526,"cost":512.9,"baseline_cost":183.1,"dollars_saved":null}
35036ec89fb0915f92aeb761637d0b5b	\N	35036ec89fb0915f	1799081320768	[{"message":{"step":1,"outline":{"kind":"user","identity":"735cd044155964d1a33dcd46c820a7d2","user_words":"fa15a632bdfa1c3c28f9729004466811","calls":0,"parts":["f2b90220df6cc2a1bd6090f158afd817"],"tokens":14}}},{"setup":{"mode":"tools","adapter":"5bf4e685ed1de8b5b10ed995b02744e7d30f5ba5e0c3dd899466e3761dfe3368","prompt":"916474a24a3be361284d022235a2449a","renames_tools":false}}]	a6c605ffe1ae368ec38c98f2d1511c1e	\N
4db50f74f501d1cb61aacc1c3526a07d	35036ec89fb0915f92aeb761637d0b5b	35036ec89fb0915f	1799081320770	[{"step_begin":{"step":2}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"4e3aae6f598ae8b91fd99ea9c2311520","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_833f64b1ac299f731f173600","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":350,"cache_read":0,"cache_write":0,"output":9},"reading":{"counted":359,"estimated":582}}}]	c17d677802d781148b7877bb7542eb0e	{"rounds":1,"usage":{"input":350,"cache_read":0,"cache_write":0,"output":9},"context_tokens":350,"baseline_tokens":60,"cost":395.0,"baseline_cost":105.0,"dollars_saved":null}
20b18434db69b06a9e48ac683d49a4d2	4db50f74f501d1cb61aacc1c3526a07d	35036ec89fb0915f	1799081320772	[{"revision":{"at":1,"outline":{"kind":"assistant","identity":"68874ea19b3c918f74317bb08770d1de","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"ad13bc5d6fcec26985645bc3d79aa7b6","parts":["21d459b475adbcc37ce820fa695b4370","4e3aae6f598ae8b91fd99ea9c2311520","2125f472b110d0d60dfe80f1d8bbd154"],"tokens":126}}}]	0bf5c7490f6badf9d79f73a8eb2a5b9e	\N
26180141bc9e38de453ea6104f45df04	20b18434db69b06a9e48ac683d49a4d2	35036ec89fb0915f	1799081320778	[{"step_begin":{"step":3}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"41ae51df4d27d8de866dc5da00683ba2","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_604b8483e571120fe7406f39","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":350,"cache_write":0,"output":9},"reading":{"counted":454,"estimated":715}}}]	682f1ecb7cdcfd0be267c82c904fb16b	{"rounds":1,"usage":{"input":95,"cache_read":350,"cache_write":0,"output":9},"context_tokens":445,"baseline_tokens":102,"cost":175.0,"baseline_cost":140.7,"dollars_saved":null}
834783b83e67df421043b04f676d2767	26180141bc9e38de453ea6104f45df04	35036ec89fb0915f	1799081320781	[{"revision":{"at":2,"outline":{"kind":"assistant","identity":"5a8bf2fd5d9b02d352f69d779ead4b75","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"13c21758de12f4b0d6822d5b751a1674","parts":["21d459b475adbcc37ce820fa695b4370","41ae51df4d27d8de866dc5da00683ba2","a631925961f97b411a50490638c6b82c"],"tokens":126}}}]	8fd59f11813b5b604faa031d397778c2	\N
b3376893f70d6617c36a8a63f3d527e1	834783b83e67df421043b04f676d2767	35036ec89fb0915f	1799081320782	[{"step_begin":{"step":4}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"cd7996768ed5e00e92a9d530b1a708b9","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_c060cd676e6bd224daeab6cd","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":445,"cache_write":0,"output":9},"reading":{"counted":549,"estimated":848}}}]	0e0ceebba57ec4a2f35f34d38de6c33e	{"rounds":1,"usage":{"input":95,"cache_read":445,"cache_write":0,"output":9},"context_tokens":540,"baseline_tokens":158,"cost":184.5,"baseline_cost":146.3,"dollars_saved":null}
8c57161793a838f564c26ef93954ccbe	b3376893f70d6617c36a8a63f3d527e1	35036ec89fb0915f	1799081320784	[{"revision":{"at":3,"outline":{"kind":"assistant","identity":"545de8d53e8e33969ccfd08ce64a43ff","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"083b84a87180bea4288a40abe21898b4","parts":["21d459b475adbcc37ce820fa695b4370","cd7996768ed5e00e92a9d530b1a708b9","b1bca16e9b04d0c29dfa6a05aec7dec8"],"tokens":126}}}]	b64b2b2c3fb4c71578dbd7e7054029f3	\N
6786741322c45035cf9788b3e270cdc9	8c57161793a838f564c26ef93954ccbe	35036ec89fb0915f	1799081320785	[{"step_begin":{"step":5}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"f4289bea11960d47bd97c038ffc7b7a2","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_be6d375833ca984cf7dd08c4","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":95,"cache_read":540,"cache_write":0,"output":9},"reading":{"counted":644,"estimated":981}}}]	16447dc738894bee3a7a0ed1be2c5dc3	{"rounds":1,"usage":{"input":95,"cache_read":540,"cache_write":0,"output":9},"context_tokens":635,"baseline_tokens":256,"cost":194.0,"baseline_cost":156.1,"dollars_saved":null}
d26f005bcf4303bcd0941c8985071839	6786741322c45035cf9788b3e270cdc9	35036ec89fb0915f	1799081320792	[{"revision":{"at":4,"outline":{"kind":"assistant","identity":"b0a7ecf4e89d17cfbd25f3f610461a26","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"3502f86549fd70ae8ed33e955cf07fdd","parts":["21d459b475adbcc37ce820fa695b4370","f4289bea11960d47bd97c038ffc7b7a2","cc67a465153044cad1a26aa4b008ff66"],"tokens":126}}}]	2a77de614758888085f7e482cc1a6d7a	\N
674480fadd2811b35dc349efba3578fc	d26f005bcf4303bcd0941c8985071839	35036ec89fb0915f	1799081320794	[{"step_begin":{"step":6}},{"tool_call":{"tool":"compress","call":{"id":"call_8d8b7f76ea59fe4da738ee43","name":"compress","arguments":"{\\"content\\":[{\\"endId\\":\\"m00004\\",\\"startId\\":\\"m00002\\",\\"summary\\":\\"The first five checks passed.\\"}]}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"call_8d8b7f76ea59fe4da738ee43","name":"compress","text":"Done: folded m00002..m00004 into b1 (357 to 6 tokens).","images":[],"is_error":false}}}},{"step_end":{"said":"8592bb0400c441eafb1602083bb0ad04","usage":{"input":95,"cache_read":635,"cache_write":0,"output":26},"reading":{"counted":756,"estimated":1138},"replay":{"protocol":"gemini","id":"47139092100b72394d7ecca5","message":"[{\\"role\\":\\"model\\",\\"parts\\":[{\\"functionCall\\":{\\"name\\":\\"compress\\",\\"args\\":{\\"content\\":[{\\"startId\\":\\"m00002\\",\\"endId\\":\\"m00004\\",\\"summary\\":\\"The first five checks passed.\\"}]},\\"id\\":\\"call_8d8b7f76ea59fe4da738ee43\\"},\\"thoughtSignature\\":\\"27ded1358cc29cc12de62d1a1057fa84accad656\\"}]}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}},{"compaction":{"id":1,"tier":1,"topic":"","summary":"The first five checks passed.","steps":[{"start":1,"end":4}],"children":[],"source_tokens":357,"owner":6,"stamp":117603349548038,"mechanical":false,"in_final_turn":true}}]	0d22fab45efbd2bb2506b1ed2cb56554	\N
e34ec44842a13da1a14dfb71163063e6	91645bcb8fa03da4f4b191678c7e7660	35036ec89fb0915f	1799081320807	[{"step_begin":{"step":7}},{"tool_call":{"tool":"search","call":{"id":"call_a326a08d18bda0d86340e0fc","name":"search_context","arguments":"{\\"query\\":\\"check-1\\"}"}}},{"tool_result":{"call":0,"answer":{"result":{"call_id":"call_a326a08d18bda0d86340e0fc","name":"search_context","text":"Best first; decompress a ref or block id for all of it.\\nm00003 (in b1): check-1 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…\\nm00004 (in b1): Checking.\\nb1 (summary): The first five checks passed.\\nm00002 (in b1): check-0 passed \\"naïve\\" 折 \\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on…","images":[],"is_error":false}}}},{"step_end":{"said":"b2a734e8e5f475f97422542e33085831","usage":{"input":95,"cache_read":505,"cache_write":0,"output":9},"reading":{"counted":609,"estimated":997},"replay":{"protocol":"gemini","id":"37c5807ecc6c2a179ab2e3b4","message":"[{\\"role\\":\\"model\\",\\"parts\\":[{\\"functionCall\\":{\\"name\\":\\"search_context\\",\\"args\\":{\\"query\\":\\"check-1\\"},\\"id\\":\\"call_a326a08d18bda0d86340e0fc\\"},\\"thoughtSignature\\":\\"0adfe7d1018453623a2d628f5b3bbbe30bc23a4c\\"}]}]","shown":"","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	cb6f37d15b6245b22cb3d9c7a8ebc503	\N
03f190cd92fe72ec82a3209db1d15487	e34ec44842a13da1a14dfb71163063e6	35036ec89fb0915f	1799081320815	[{"step_begin":{"step":7}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"f8634427dbe33390a649c4ee126f4007","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_c2cec58d854557a961680167","name":"bash","arguments":""}}},{"step_end":{"said":"bf82e5912b638a2d5eea1b8350130b52","usage":{"input":210,"cache_read":600,"cache_write":0,"output":9},"reading":{"counted":819,"estimated":1222},"replay":{"protocol":"gemini","id":"6b7420775feea98a600053ce","message":"[{\\"role\\":\\"model\\",\\"parts\\":[{\\"text\\":\\"Checking.\\"},{\\"functionCall\\":{\\"name\\":\\"bash\\",\\"args\\":{\\"command\\":\\"make\\"},\\"id\\":\\"call_c2cec58d854557a961680167\\"},\\"thoughtSignature\\":\\"04b834a0701027b8d948291e6ca9bd91a5e6418f\\"}]}]","shown":"Checking.","lacks_reasoning":true,"added":"","textual":false,"has_opaque_parts":false}}}]	121e0c173663ddf94a8f4de32e3440a7	{"rounds":2,"usage":{"input":305,"cache_read":1105,"cache_write":0,"output":18},"context_tokens":810,"baseline_tokens":452,"cost":505.5,"baseline_cost":175.7,"dollars_saved":null}
273b157c35e976f6db9545eb0bdf212a	e0c0910b504f090877384bb7427efaea	273b157c35e976f6	1799081320822	[{"revision":{"at":1,"outline":{"kind":"assistant","identity":"260a939b730219c9712171a863d0d161","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"dd2149314b8e798de11f2248d51ccbc9","parts":["21d459b475adbcc37ce820fa695b4370","dfb1fe70ab16b038894185b389eea03b","1920084a66527cf6cd8d8bccc7310d66"],"tokens":79}}},{"revision":{"at":2,"outline":{"kind":"assistant","identity":"d8c3ab35c887058bdf610da35ed02056","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"e394de2e884c522bbec9746cba34e070","parts":["21d459b475adbcc37ce820fa695b4370","d667dba0db262f2c50aa89367842a331","9bcc4ad0d8b7b51ae93210fc92f6537a","080e5093543ad99b096002950e542e01","94c0b3d6217e52319c1c83ff4e21f7df"],"tokens":154}}},{"break":{"refused":false}}]	212a94d17823130bb2d58ae81622791b	\N
40cf50d01c2265a49414f1111cab4e37	273b157c35e976f6db9545eb0bdf212a	273b157c35e976f6	1799081320824	[{"step_begin":{"step":4}},{"content":{"part":"73b5b8572d0fbe4530c01495a5dd614a","tokens":3}},{"step_end":{"said":"2c60eab2216bc2fbdd51c504f049510b","usage":{"input":0,"cache_read":355,"cache_write":1124,"output":3},"reading":{"counted":1482,"estimated":798}}}]	c01c7f6271524b4ade2280f427354346	{"rounds":1,"usage":{"input":0,"cache_read":355,"cache_write":1124,"output":3},"context_tokens":1479,"baseline_tokens":807,"cost":1455.5,"baseline_cost":1023.75,"dollars_saved":null}
ec2b3a65700f42537fe60b36c5c799ed	46122c99ccf6333ff4f22b554d568a40	ec2b3a65700f4253	1799081320827	[{"revision":{"at":4,"outline":{"kind":"assistant","identity":"64311ea37771656fcdec77b6cb05c3fc","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"27bc4280c28ce3bf884844d03fabcf96","parts":["21d459b475adbcc37ce820fa695b4370","02aad4dc02fb4c8e80a1df40008c41cf","e9efcc2d2b17bfb19ae5e57fc739f800"],"tokens":79}}},{"revision":{"at":5,"outline":{"kind":"assistant","identity":"fc3cda00a2f48c03835dab58f54f5f2f","said":"3c0e8b5cd965e9ed269d54dc3643ff27","said_to_marker":"23722b41f14ba7146b28e2cdb912c409","calls":1,"first_call":"11d0851ad3519f91e153011ff3675a03","parts":["21d459b475adbcc37ce820fa695b4370","a288909fd5d5142aa51e25e46a3297f1","8300b7b8d9e026122dc4df6f6b1389b9","080e5093543ad99b096002950e542e01","94c0b3d6217e52319c1c83ff4e21f7df"],"tokens":156}}},{"break":{"refused":false}}]	f6a691cbd0abc8e8769542e4710dfbd8	\N
c1df9fdf4e4452f697ceff4a78160abd	ec2b3a65700f42537fe60b36c5c799ed	ec2b3a65700f4253	1799081320838	[{"step_begin":{"step":7}},{"content":{"part":"73b5b8572d0fbe4530c01495a5dd614a","tokens":3}},{"step_end":{"said":"2c60eab2216bc2fbdd51c504f049510b","usage":{"input":0,"cache_read":375,"cache_write":1164,"output":3},"reading":{"counted":1542,"estimated":950}}}]	63096da89eb3a00ccb30778ffe76a151	{"rounds":1,"usage":{"input":0,"cache_read":375,"cache_write":1164,"output":3},"context_tokens":1539,"baseline_tokens":1095,"cost":1507.5,"baseline_cost":1383.75,"dollars_saved":null}
bcb8b11e7ceba4452be255f2de0eff50	869ab6fc41073d9eb7ebfeee4fa41f8d	bcb8b11e7ceba445	1799081320894	[{"step_begin":{"step":5}},{"content":{"part":"cd752d243854c78fa7cdc8bb17fe0c03","tokens":2}},{"step_end":{"said":"23372e37b21bb9807c6b79a7e446a4bd","usage":{"input":0,"cache_read":1939,"cache_write":0,"output":2},"reading":{"counted":1941,"estimated":2623}}}]	1f0ac07eb62dd799695bc13f60155b5b	{"rounds":1,"usage":{"input":0,"cache_read":1939,"cache_write":0,"output":2},"context_tokens":1939,"baseline_tokens":1609,"cost":203.9,"baseline_cost":170.9,"dollars_saved":null}
7200be8da77d5113c4315deb7e5af39e	3cf70f533afa4f10f0c83649ed7d9422	7200be8da77d5113	1799081320903	[{"step_begin":{"step":3}},{"content":{"part":"cd752d243854c78fa7cdc8bb17fe0c03","tokens":2}},{"step_end":{"said":"23372e37b21bb9807c6b79a7e446a4bd","usage":{"input":0,"cache_read":905,"cache_write":0,"output":2},"reading":{"counted":907,"estimated":1264}}}]	5d9be50d8b626633dcc7d8665d77b076	{"rounds":1,"usage":{"input":0,"cache_read":905,"cache_write":0,"output":2},"context_tokens":905,"baseline_tokens":562,"cost":100.5,"baseline_cost":66.2,"dollars_saved":null}
53731235eff244e9e6d8cdc0c126e603	af703ea1537d66605c409ce41f969613	53731235eff244e9	1799081320906	[{"step_begin":{"step":4}},{"content":{"part":"cd752d243854c78fa7cdc8bb17fe0c03","tokens":2}},{"step_end":{"said":"23372e37b21bb9807c6b79a7e446a4bd","usage":{"input":0,"cache_read":1422,"cache_write":0,"output":2},"reading":{"counted":1424,"estimated":1949}}}]	9a05cbd999a9cc0daaedd841d42cbaa7	{"rounds":1,"usage":{"input":0,"cache_read":1422,"cache_write":0,"output":2},"context_tokens":1422,"baseline_tokens":1090,"cost":152.20000000000002,"baseline_cost":119.0,"dollars_saved":null}
18f3c70a6c4357a414956edfdb7c6153	3cf70f533afa4f10f0c83649ed7d9422	bcb8b11e7ceba445	1799081320850	[{"step_begin":{"step":3}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"ad824bfaabc28df943fae4bbe3432685","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_5c5115a793457fe2b1fcf8b9","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":517,"cache_read":388,"cache_write":0,"output":9},"reading":{"counted":914,"estimated":1291}}}]	72a5075263565d80ee22cc90c6f8cfae	{"rounds":1,"usage":{"input":517,"cache_read":388,"cache_write":0,"output":9},"context_tokens":905,"baseline_tokens":549,"cost":600.8,"baseline_cost":565.2,"dollars_saved":null}
266f839007d4b510bbdbbde301a8eea9	5a4b0a7cde6601ed57e7cdd633284139	bcb8b11e7ceba445	1799081320842	[{"step_begin":{"step":2}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"f5fcb0a25e2a90b93c6dbe1dba4b77e2","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_b8c97a69441692a1d5e75668","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":388,"cache_read":0,"cache_write":0,"output":9},"reading":{"counted":397,"estimated":594}}}]	ed7420e6cab1f1315714b3b9493aabe2	{"rounds":1,"usage":{"input":388,"cache_read":0,"cache_write":0,"output":9},"context_tokens":388,"baseline_tokens":64,"cost":433.0,"baseline_cost":109.0,"dollars_saved":null}
3cf70f533afa4f10f0c83649ed7d9422	266f839007d4b510bbdbbde301a8eea9	bcb8b11e7ceba445	1799081320844	[{"revision":{"at":1,"outline":{"kind":"assistant","identity":"baedf038751bd3eeaf7477b16ad187a5","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"a5ca89b909d97084646b6c107d4230ec","parts":["21d459b475adbcc37ce820fa695b4370","f5fcb0a25e2a90b93c6dbe1dba4b77e2","75af9b73cce02ec8050b5d8b2c73afe7"],"tokens":690}}}]	59f090651cd86ac40d9714afc569e583	\N
5a4b0a7cde6601ed57e7cdd633284139	\N	bcb8b11e7ceba445	1799081320841	[{"message":{"step":1,"outline":{"kind":"user","identity":"735cd044155964d1a33dcd46c820a7d2","user_words":"fa15a632bdfa1c3c28f9729004466811","calls":0,"parts":["f2b90220df6cc2a1bd6090f158afd817"],"tokens":14}}},{"setup":{"mode":"tools","adapter":"f6f1e63cd4dfeb799e1583b56a01631d408b18795fc06584c29926535b631a3d","prompt":"916474a24a3be361284d022235a2449a","renames_tools":false}}]	b6967c187a2409b3a0d657f94f250062	\N
869ab6fc41073d9eb7ebfeee4fa41f8d	b96fe7937637f553ba4926949d812936	bcb8b11e7ceba445	1799081320856	[{"revision":{"at":3,"outline":{"kind":"assistant","identity":"75a3d2b1ba7af19853810910e832a2db","said":"1f7959da2ea83e45853b1e88e45b23c0","calls":1,"first_call":"d2c3051d1b3ff90771f31bdf4cdd8834","parts":["21d459b475adbcc37ce820fa695b4370","1f69c144504d31e637af4869938d2b20","23a40f5b17db6642146d9ebf60085f60"],"tokens":667}}}]	47581a188d3ef07f7384ca976fe723c6	\N
b96fe7937637f553ba4926949d812936	af703ea1537d66605c409ce41f969613	bcb8b11e7ceba445	1799081320854	[{"step_begin":{"step":4}},{"content":{"part":"21d459b475adbcc37ce820fa695b4370","tokens":3}},{"content":{"part":"1f69c144504d31e637af4869938d2b20","tokens":26}},{"tool_call":{"tool":null,"call":{"id":"call_fe6990a620569e8847ef93d4","name":"bash","arguments":""}}},{"step_end":{"said":"1f7959da2ea83e45853b1e88e45b23c0","usage":{"input":517,"cache_read":905,"cache_write":0,"output":9},"reading":{"counted":1431,"estimated":1976}}}]	031202eba86fde5a75ab4cb8356a824a	{"rounds":1,"usage":{"input":517,"cache_read":905,"cache_write":0,"output":9},"context_tokens":1422,"baseline_tokens":1076,"cost":652.5,"baseline_cost":617.9,"dollars_saved":null}
\.


--
-- Data for Name: parts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.parts (digest, content) FROM stdin;
f2b90220df6cc2a1bd6090f158afd817	{"text":"Fix the build."}
21d459b475adbcc37ce820fa695b4370	{"text":"Checking."}
dfb1fe70ab16b038894185b389eea03b	{"call":{"id":"toolu_5e9acdfa2d669ea614eba010","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
632d98cc29a14f7b03317e812f603eef	{"result":{"call_id":"toolu_5e9acdfa2d669ea614eba010","name":"","text":"check-0 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
d667dba0db262f2c50aa89367842a331	{"call":{"id":"toolu_65cc369a734c8030c56742eb","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
9bcc4ad0d8b7b51ae93210fc92f6537a	{"result":{"call_id":"toolu_65cc369a734c8030c56742eb","name":"","text":"check-1 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
32561b22303ec2ca34923294bf67b7ac	{"call":{"id":"toolu_62bee0630ebcf5b0eeb0fb23","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
3a771bb77c7fd62b61170d404b32dae9	{"result":{"call_id":"toolu_62bee0630ebcf5b0eeb0fb23","name":"","text":"check-2 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
02aad4dc02fb4c8e80a1df40008c41cf	{"call":{"id":"toolu_31dd1789e71301be387e3e4e","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
0dc672cb3b6b4f5921893bf96680bea0	{"result":{"call_id":"toolu_31dd1789e71301be387e3e4e","name":"","text":"check-3 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
0031b88c6ffbbf2089a4890f3ed42f76	{"text":"\\nThe first five checks passed."}
a288909fd5d5142aa51e25e46a3297f1	{"call":{"id":"toolu_a80df42dd2d820bf78930896","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
8300b7b8d9e026122dc4df6f6b1389b9	{"result":{"call_id":"toolu_a80df42dd2d820bf78930896","name":"","text":"check-4 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
a37a618e57cfb39d45c028562923b02f	{"call":{"id":"toolu_5b60205966129f5a5cbf244d","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
3bac3ce6f1ae3a272da25403fb89742e	{"call":{"id":"call_a9daa61816ddddcb3362ebae","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
30071e31f073f2dfe75dea1e4c0321c0	{"result":{"call_id":"call_a9daa61816ddddcb3362ebae","name":"","text":"check-0 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
58c4cab0ef15acab7e1984c33455e312	{"call":{"id":"call_75d22f774d371dcfd5df9817","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
6706d3239cad24c85f82a65f2c3aeddb	{"result":{"call_id":"call_75d22f774d371dcfd5df9817","name":"","text":"check-1 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
271047fa880f1ea1b86dc9ed263200b9	{"call":{"id":"call_37e9270d52cbcc4110588f7a","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
78f00994141c8d8826c2cc7f86989050	{"result":{"call_id":"call_37e9270d52cbcc4110588f7a","name":"","text":"check-2 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
545ddeab0ae3752fb4a9b02f5c2936a8	{"call":{"id":"call_a760037d00bb242e05518fd7","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
876f163bce75db8befb03436b1e77fe3	{"result":{"call_id":"call_a760037d00bb242e05518fd7","name":"","text":"check-3 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
cbbd3c8eb324e9413f7ab0b57a39103b	{"call":{"id":"call_f627efd427d7af6b560760e8","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
e3e41037ff0254ef9df2b110ca1767ee	{"text":"\\nChecking."}
73e51796c4bb396c3a790cd5afc11762	{"result":{"call_id":"call_f627efd427d7af6b560760e8","name":"","text":"check-4 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
cf7e8f29dc3bccdea44318c2e3f42fcb	{"call":{"id":"call_78d82f8789869856c2f88fc0","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
acd21477d7640e08e64f99f674dd4389	{"call":{"id":"call_777a31c0dcc88bc13a609c8d","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
50e0b1d8ab05cb13985a4d4572d38189	{"call":{"id":"call_2636f2d894d70c8f232d4203","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
1916d23b0ed463c9ff179bc8bd1f1093	{"call":{"id":"call_2de75bf5739bb1baddbd24d9","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
651c2a2bfffc03d75fe89aa8e8609cfa	{"result":{"call_id":"call_777a31c0dcc88bc13a609c8d","name":"","text":"check-0 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
d47d5fa2b60db12b2e9381abc4bf7065	{"call":{"id":"call_6901ae7c071f86c070916a42","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
8c4007e6d64ff7f7e8f1e91fb8637e04	{"result":{"call_id":"call_6901ae7c071f86c070916a42","name":"","text":"check-1 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
c4963271e209e1e78c7979cda2617eef	{"call":{"id":"call_fd1f91c8cb5cfc60a48f857a","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
9b6d2fb9ef47e6daac02227354b9157a	{"result":{"call_id":"call_fd1f91c8cb5cfc60a48f857a","name":"","text":"check-2 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
bda06d3dfb1b41d04a73f0c6a35a4b8c	{"call":{"id":"call_aa39768b475fafa55eda2b73","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
17cdca9752740d4aadf0bfb147d8bda7	{"result":{"call_id":"call_aa39768b475fafa55eda2b73","name":"","text":"check-3 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
443716893c47ce7652b1a8b90d48a6f7	{"result":{"call_id":"call_2636f2d894d70c8f232d4203","name":"","text":"check-4 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
c88f37c2889686710ce68e8a115027a0	{"call":{"id":"call_980217b03d6d2542cee4a7ba","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
4e3aae6f598ae8b91fd99ea9c2311520	{"call":{"id":"call_833f64b1ac299f731f173600","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
2125f472b110d0d60dfe80f1d8bbd154	{"result":{"call_id":"call_833f64b1ac299f731f173600","name":"bash","text":"check-0 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
41ae51df4d27d8de866dc5da00683ba2	{"call":{"id":"call_604b8483e571120fe7406f39","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
a631925961f97b411a50490638c6b82c	{"result":{"call_id":"call_604b8483e571120fe7406f39","name":"bash","text":"check-1 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
cd7996768ed5e00e92a9d530b1a708b9	{"call":{"id":"call_c060cd676e6bd224daeab6cd","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
b1bca16e9b04d0c29dfa6a05aec7dec8	{"result":{"call_id":"call_c060cd676e6bd224daeab6cd","name":"bash","text":"check-2 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
f4289bea11960d47bd97c038ffc7b7a2	{"call":{"id":"call_be6d375833ca984cf7dd08c4","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
cc67a465153044cad1a26aa4b008ff66	{"result":{"call_id":"call_be6d375833ca984cf7dd08c4","name":"bash","text":"check-3 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
9c097ae485582e25c503d1f120a22ad1	{"result":{"call_id":"call_2de75bf5739bb1baddbd24d9","name":"bash","text":"check-4 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on and so on ","images":[],"is_error":false}}
f8634427dbe33390a649c4ee126f4007	{"call":{"id":"call_c2cec58d854557a961680167","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
1920084a66527cf6cd8d8bccc7310d66	{"result":{"call_id":"toolu_5e9acdfa2d669ea614eba010","name":"","text":"check-0 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on\\n[output shortened]","images":[],"is_error":false}}
080e5093543ad99b096002950e542e01	{"text":"Look."}
94c0b3d6217e52319c1c83ff4e21f7df	{"image":{"media_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="}}
73b5b8572d0fbe4530c01495a5dd614a	{"text":"Another way."}
e9efcc2d2b17bfb19ae5e57fc739f800	{"result":{"call_id":"toolu_31dd1789e71301be387e3e4e","name":"","text":"check-3 passed\\n\\t\\"naïve\\" 折\\r\\n\\u0000and so on\\n[output shortened]","images":[],"is_error":false}}
f5fcb0a25e2a90b93c6dbe1dba4b77e2	{"call":{"id":"call_b8c97a69441692a1d5e75668","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
75af9b73cce02ec8050b5d8b2c73afe7	{"result":{"call_id":"call_b8c97a69441692a1d5e75668","name":"","text":"output-0-begins\\n    let cache = write_schema_socket(&self.schema)?;\\n}\\n\\npub fn load_server_server(index: &mut Vec<u8>) -> Result<usize> {\\n}\\n\\npub fn encode_config_shard(budget: &mut Vec<u8>) -> Result<usize> {\\n}\\n\\npub fn flush_shard_header(ledger: &mut Vec<u8>) -> Result<usize> {\\n}\\n\\npub fn write_cursor_budget(bucket: &mut Vec<u8>) -> Result<usize> {\\n\\tlog::warn!(\\"cannot decode \\\\\\"cache\\\\\\": {error}\\\\n\\");\\n    let window = store_window_shard(&self.parser)?;\\n    if handler.len() > 10369 { return Ok(0); }\\n    let record = resolve_stream_route(&self.client)?;\\n    if route.len() > 30693 { return Ok(0); }\\n    let config = retry_server_ledger(&self.socket)?;\\n    let ledger = encode_ledger_digest(&self.policy)?;\\n    let route = load_bucket_worker(&self.buffer)?;\\n}\\n\\npub fn split_buffer_frame(buffer: &mut Vec<u8>) -> Result<usize> {\\n    if token.len() > 32124 { return Ok(0); }\\n    if digest.len() > 32191 { return Ok(0); }\\n    if buffer.len() > 27942 { return Ok(0); }\\n}\\n\\npub fn build_shard_socket(header: &mut Vec<u8>) -> Result<usize> {\\n    let parser = merge_offset_request(&self.token)?;\\n}\\n\\npub fn drain_index_worker(digest: &mut Vec<u8>) -> Result<usize> {\\n}\\n\\npub fn flush_token_server(parser: &mut Vec<u8>) -> Result<usize> {\\n    if route.len() > 3452 { return Ok(0); }\\n\\tlog::warn!(\\"cannot retry \\\\\\"stream\\\\\\": {error}\\\\n\\");\\n\\tlog::warn!(\\"cannot encode \\\\\\"session\\\\\\": {error}\\\\n\\");\\n    let header = decode_stream_queue(&self.lease)?;\\n    let policy = build_shard_socket(&self.cursor)?;\\n\\tlog::warn!(\\"cannot resolve \\\\\\"shard\\\\\\": {error}\\\\n\\");\\n    let buffer = load_digest_session(&self.queue)?;\\n    let request = build_stream_header(&self.stream)?;\\n\\tlog::warn!(\\"cannot split \\\\\\"lease\\\\\\": {error}\\\\n\\");\\n    let digest = drain_lease_header(&self.shard)?;\\n    if client.len() > 5686 { return Ok(0); }\\n}\\n\\npub fn split_parser_queue(index: &mut Vec<u8>) -> Result<usize> {\\n    if bucket.len() > 41025 { return Ok(0); }\\n    let window = check_bucket_handler(&self.request)?;\\n\\tlog::warn!(\\"cannot load \\\\\\"cursor\\\\\\": {error}\\\\n\\");\\n}\\n\\npub fn deco","images":[],"is_error":false}}
ad824bfaabc28df943fae4bbe3432685	{"call":{"id":"call_5c5115a793457fe2b1fcf8b9","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
40987994f056fe5312fdb2f754781021	{"result":{"call_id":"call_5c5115a793457fe2b1fcf8b9","name":"","text":"output-1-begins\\n    let stream = flush_digest_cache(&self.digest)?;\\n    let window = retry_token_buffer(&self.token)?;\\n    if window.len() > 18637 { return Ok(0); }\\n    if stream.len() > 29253 { return Ok(0); }\\n    if client.len() > 10089 { return Ok(0); }\\n    let window = drain_record_worker(&self.socket)?;\\n    let socket = encode_ledger_budget(&self.header)?;\\n    let buffer = store_session_session(&self.queue)?;\\n    let queue = write_shard_parser(&self.parser)?;\\n    let queue = encode_cursor_token(&self.cursor)?;\\n    let buffer = retry_route_token(&self.config)?;\\n\\tlog::warn!(\\"cannot load \\\\\\"cache\\\\\\": {error}\\\\n\\");\\n\\tlog::warn!(\\"cannot resolve \\\\\\"parser\\\\\\": {error}\\\\n\\");\\n\\tlog::warn!(\\"cannot retry \\\\\\"parser\\\\\\": {error}\\\\n\\");\\n}\\n\\npub fn retry_route_lease(queue: &mut Vec<u8>) -> Result<usize> {\\n}\\n\\npub fn load_schema_config(policy: &mut Vec<u8>) -> Result<usize> {\\n    let record = resolve_budget_handler(&self.queue)?;\\n}\\n\\npub fn encode_record_client(worker: &mut Vec<u8>) -> Result<usize> {\\n}\\n\\npub fn load_server_lease(socket: &mut Vec<u8>) -> Result<usize> {\\n    if bucket.len() > 21111 { return Ok(0); }\\n    let header = decode_frame_stream(&self.buffer)?;\\n    // ✅ done 🚀\\n    let header = read_client_parser(&self.client)?;\\n    if socket.len() > 31648 { return Ok(0); }\\n    let socket = check_route_budget(&self.worker)?;\\n    if route.len() > 63493 { return Ok(0); }\\n    let frame = check_stream_shard(&self.cache)?;\\n    // テスト成功\\n}\\n\\npub fn retry_config_worker(cache: &mut Vec<u8>) -> Result<usize> {\\n}\\n\\npub fn write_schema_buffer(window: &mut Vec<u8>) -> Result<usize> {\\n    // テスト成功\\n    // 缓存已失效\\n    if budget.len() > 15186 { return Ok(0); }\\n    let shard = drain_buffer_session(&self.lease)?;\\n}\\n\\npub fn split_bucket_config(digest: &mut Vec<u8>) -> Result<usize> {\\n    let parser = load_frame_server(&self.stream)?;\\n    if stream.len() > 5911 { return Ok(0); }\\n    let config = build_record_token(&self.shard)?;\\n    let buffer = store_digest_queue(&self.policy)?;\\n    if index.l","images":[],"is_error":false}}
1f69c144504d31e637af4869938d2b20	{"call":{"id":"call_fe6990a620569e8847ef93d4","name":"bash","arguments":"{\\"command\\":\\"make\\"}"}}
23a40f5b17db6642146d9ebf60085f60	{"result":{"call_id":"call_fe6990a620569e8847ef93d4","name":"","text":"output-2-begins\\n\\tlog::warn!(\\"cannot drain \\\\\\"server\\\\\\": {error}\\\\n\\");\\n    // ошибка чтения\\n    // größer → kleiner\\n    let cache = split_route_request(&self.frame)?;\\n}\\n\\npub fn retry_config_socket(window: &mut Vec<u8>) -> Result<usize> {\\n    let config = write_stream_schema(&self.socket)?;\\n    let queue = split_offset_worker(&self.config)?;\\n\\tlog::warn!(\\"cannot flush \\\\\\"route\\\\\\": {error}\\\\n\\");\\n    let stream = check_policy_parser(&self.bucket)?;\\n    let shard = flush_cursor_record(&self.record)?;\\n    let shard = check_budget_cache(&self.budget)?;\\n    let stream = resolve_socket_offset(&self.digest)?;\\n    if window.len() > 57945 { return Ok(0); }\\n    let handler = split_config_token(&self.request)?;\\n    let token = parse_session_bucket(&self.budget)?;\\n    let token = resolve_index_token(&self.digest)?;\\n\\tlog::warn!(\\"cannot drain \\\\\\"header\\\\\\": {error}\\\\n\\");\\n\\tlog::warn!(\\"cannot drain \\\\\\"record\\\\\\": {error}\\\\n\\");\\n\\tlog::warn!(\\"cannot evict \\\\\\"offset\\\\\\": {error}\\\\n\\");\\n    if offset.len() > 21944 { return Ok(0); }\\n    if record.len() > 4255 { return Ok(0); }\\n}\\n\\npub fn write_record_offset(ledger: &mut Vec<u8>) -> Result<usize> {\\n    let client = split_session_config(&self.server)?;\\n    if handler.len() > 62522 { return Ok(0); }\\n    if offset.len() > 6769 { return Ok(0); }\\n    if stream.len() > 63971 { return Ok(0); }\\n}\\n\\npub fn build_header_schema(session: &mut Vec<u8>) -> Result<usize> {\\n    let token = build_record_buffer(&self.token)?;\\n    let cursor = split_socket_buffer(&self.stream)?;\\n    let socket = evict_policy_handler(&self.server)?;\\n    let ledger = load_socket_header(&self.buffer)?;\\n    let frame = check_frame_schema(&self.socket)?;\\n    let policy = decode_bucket_ledger(&self.budget)?;\\n    let lease = check_stream_server(&self.digest)?;\\n    let route = read_queue_parser(&self.session)?;\\n}\\n\\npub fn store_schema_parser(client: &mut Vec<u8>) -> Result<usize> {\\n    if ledger.len() > 9856 { return Ok(0); }\\n    let handler = evict_queue_window(&self.request)?;\\n}\\n\\npub fn evict_stream_recor","images":[],"is_error":false}}
cd752d243854c78fa7cdc8bb17fe0c03	{"text":"A fork."}
\.


--
-- Data for Name: terms; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.terms (document, length, passage) FROM stdin;
1	2	'bash':1 'make':2
2	2	'bash':1 'make':2
3	2	'bash':1 'make':2
4	5	'check':4 'first':2 'five':3 'pass':5 'the':1
5	95	'0':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
6	95	'2':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
7	95	'1':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
8	1	'check':1
9	2	'bash':1 'make':2
10	2	'bash':1 'make':2
11	95	'2':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
12	95	'1':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
13	95	'0':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
14	2	'bash':1 'make':2
15	95	'2':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
16	2	'bash':1 'make':2
17	95	'0':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
18	95	'1':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
19	2	'bash':1 'make':2
20	2	'bash':1 'make':2
21	95	'0':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
22	95	'1':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
23	2	'bash':1 'make':2
24	2	'bash':1 'make':2
25	2	'bash':1 'make':2
26	95	'2':2 'and':6,9,12,15,18,21,24,27,30,33,36,39,42,45,48,51,54,57,60,63,66,69,72,75,78,81,84,87,90,93 'check':1 'naïv':4 'on':8,11,14,17,20,23,26,29,32,35,38,41,44,47,50,53,56,59,62,65,68,71,74,77,80,83,86,89,92,95 'pass':3 'so':7,10,13,16,19,22,25,28,31,34,37,40,43,46,49,52,55,58,61,64,67,70,73,76,79,82,85,88,91,94 '折':5
\.


--
-- Name: documents_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.documents_id_seq', 26, true);


--
-- Name: anchors anchors_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.anchors
    ADD CONSTRAINT anchors_pkey PRIMARY KEY (key);


--
-- Name: conversations conversations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.conversations
    ADD CONSTRAINT conversations_pkey PRIMARY KEY (id);


--
-- Name: documents documents_digest_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.documents
    ADD CONSTRAINT documents_digest_key UNIQUE (digest);


--
-- Name: documents documents_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (id);


--
-- Name: nodes nodes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);


--
-- Name: parts parts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (digest);


--
-- Name: conversations_by_recency; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX conversations_by_recency ON public.conversations USING btree (tenant, updated);


--
-- Name: terms_by_document; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX terms_by_document ON public.terms USING btree (document);


--
-- Name: terms terms_document_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.terms
    ADD CONSTRAINT terms_document_fkey FOREIGN KEY (document) REFERENCES public.documents(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict NKhhJ1fBjgY9Bwnkb4Bg7uLWghNaHcx3mIw5xYi85SpPD9cTifoELggVWhrjawi

