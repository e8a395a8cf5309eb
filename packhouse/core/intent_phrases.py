"""The phrases, in English and Chinese, that tell what kind of question a text is."""

INTENT_PHRASES = {
    "impact": (
        r"what (?:\w+ ){0,2}(?:breaks?|fails?|depends? on|rel(?:y|ies) on)|who (?:depends|relies) on|blast radius"
        r"|impact (?:of|if)|(?:be|is|are) (?:affected|impacted)|what happens if we|depend[ae]nts of",
        "影响(?:哪些|什么|范围|面)|有(?:什么|哪些|何)影响|受到?影响|(?:谁|哪些.{0,6})依赖|波及",
    ),
    "procedure": (
        r"how (?:do|can|should|would) (?:i|we|you|one)|how to|steps?|procedure|process for|instructions|runbook"
        r"|what (?:do|should) (?:i|we) do",
        "如何|怎么(?!样)|怎样|步骤|流程",
    ),
    "status": (
        r"status|where is|where s|track(?:ing)?|progress|what happened|yet|already"
        r"|(?:has|have|did|was) (?:\w+ ){1,6}(?:\w+ed|paid|sent|arrive|ship)",
        "状态|进度|进展|到哪|了吗|了没|怎么样了|是否已",
    ),
    "rule": (
        r"(?:can|may|must) (?:i|we|you|they|an?|the|customers?)|allowed|permitted|eligible|entitled|required"
        r"|polic(?:y|ies)|rules?|terms?|deadline|limit|how (?:long|many days|soon)",
        "能.{0,12}[吗么]|可以|能否|能不能|可否|允许|规定|规则|政策|条款|期限|多久|多少天|必须",
    ),
    "definition": (
        r"what (?:is|are|s) (?=(?:\w+ ){1,4}$)\w+|means?|meaning|defin(?:e|ition)|stands? for",
        "什么是|是什么|什么意思|含义|定义|指什么",
    ),
}
BUILT_IN_INTENTS = (*INTENT_PHRASES, "small_talk", "general")
